"""The leaderboard, explanations and the HTML report."""
