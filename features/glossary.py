"""What each built-in feature is, in words that a person can read."""

import re

from primetime.features.base import CATEGORY

_SEQUENCES = {
    "slot_counts": "events",
    "light": "activity",
    "duration_split": "seconds played",
    "duration_start": "seconds of plays begun",
}
_PATTERNS = {
    r"slot": "which slot or candidate it is",
    r"habits\.slot": "which slot of the week it is",
    r"habits\.part_of_day": "which part of the day it is",
    r"habits\.everyone": "how popular this slot is with everyone",
    r"habits\.slot_rate_(\d+)w": "how often active in this slot ({}-week memory)",
    r"habits\.part_rate_(\d+)w": "how often active at this time of day ({}-week memory)",
    r"habits\.day_rate_(\d+)w": "how often active on this weekday ({}-week memory)",
    r"habits\.neighbour_rate_(\d+)w": "how often active in the slots next to it ({}-week memory)",
    r"habits\.overall_rate_(\d+)w": "how often active in any slot ({}-week memory)",
    r"habits\.active_week_rate_(\d+)w": "share of weeks with any activity ({}-week memory)",
    r"habits\.part_lift": "liking for this time of day, against everyone's",
    r"habits\.day_lift": "liking for this weekday, against everyone's",
    r"habits\.slot_share": "this slot's share of their activity",
    r"habits\.adjacent_days_share": "share of activity at this time a day before and after",
    r"habits\.concentration": "how much their activity keeps to a few slots",
    r"habits\.slot_events_last_week": "events in this slot last week",
    r"habits\.weeks_since_slot": "weeks since last active in this slot",
    r"habits\.events_last_week": "events last week",
    r"habits\.events_last_4_weeks": "events in the last four weeks",
    r"habits\.events_per_active_slot": "events in a usual active slot",
    r"habits\.active_last_day": "active slots on the last day",
    r"habits\.active_last_3_days": "active slots in the last three days",
    r"habits\.active_last_week": "active slots last week",
    r"habits\.active_last_4_weeks": "active slots in the last four weeks",
    r"habits\.active_slots": "active slots in all",
    r"habits\.tenure": "slots since their first event",
    r"habits\.slots_since_event": "slots since their last event",
    r"habits\.usual_gap": "their usual gap between active slots",
    r"habits\.silence_over_gap": "the present silence, in usual gaps",
    r"habits\.slots_until": "slots from their last event to this slot",
    r"habits\.slots_until_over_gap": "the wait until this slot, in usual gaps",
    r"hours\.hour_share_(\d)h": "share of visits due in this slot's hours (give or take {} h)",
    r"hours\.hour_lift_(\d)h": "liking for this slot's hours (give or take {} h)",
    r"hours\.week_hour_share": "share of visits around these hours of the week",
    r"hours\.(?:cos|sin)_1": "their usual time of day",
    r"hours\.(?:cos|sin)_2": "their twice-a-day rhythm",
    r"hours\.visits": "hours with a visit, recent ones most",
    r"hours\.hours_since_event": "hours since their last event",
    r"hours\.active_days": "active days in all",
    r"hours\.days_since_5th": "days since their fifth latest active day",
    r"hours\.day_gap_(\d)": "days between active days, gap {} from the last",
    r"totals\.views": "events in all",
    r"totals\.titles": "different titles watched",
    r"totals\.seconds": "seconds played in all",
    r"sessions\.count_(\d)w": "number of sessions ({}-week memory)",
    r"sessions\.hours": "hours in a usual session",
    r"sessions\.log_events": "events in a usual session (log)",
    r"sessions\.latest_hours": "hours in their latest session",
    r"sessions\.latest_events": "events in their latest session",
    r"sessions\.binge_share": "share of sessions that are binges",
    r"sessions\.binges_1w": "recent binges",
    r"sessions\.same_title_share": "how often a session goes on with the same title",
    r"titles\.log_view_share": "how much their titles are watched (log)",
    r"titles\.log_reach": "how many users their titles reach (log)",
    r"titles\.views_per_user": "plays for each viewer of their titles",
    r"titles\.weeks_out": "how old their titles were, in weeks",
    r"titles\.completion": "how far everyone watches their titles",
    r"titles\.own_completion": "how far they watch their titles",
    r"(platform|connection)\.kinds": "number of {}s used",
    r"(platform|connection)\.share_(.*)": "share of events on {} {}",
    r"simulcast\.release_in_slot": "followed dramas released in this slot",
    r"simulcast\.release_in_day_before": "followed dramas released in the day before this slot",
    r"simulcast\.followed": "weekly dramas followed",
    r"activity\.days_since_1": "days since they were last active",
    r"activity\.days_since_(\d)": "days that their last {} active days reach back",
    r"activity\.tenure": "days since their first event",
    r"activity\.share_of_all_days_active": "share of the log's days on which they were active",
    r"activity\.share_of_all_days_since_first_event": "share of the log since their first event",
    r"activity\.days_of_log_before_first_event": "days of log before their first event",
    r"activity\.days_from_first_to_last_event": "days from their first active day to their last",
    r"activity\.days": "active days in all",
    r"activity\.days_(\d+)d": "recent active days ({}-day memory)",
    r"activity\.rate_(\d+)d": "share of days active since they began ({}-day memory)",
    r"activity\.volume_(\d+)d": "how much they watched ({}-day memory)",
    r"activity\.days_0_to_(\d+)": "active days in the last {}",
    r"activity\.days_(\d+)_to_(\d+)": "active days from {} to {} days ago",
    r"activity\.events_a_day": "events on a usual active day (log)",
    r"activity\.events_last_time": "events on their last active day (log)",
    r"activity\.trend": "recent activity over their usual",
    r"activity\.week_rate_(\d+)w": "share of weeks with any activity ({}-week memory)",
    r"activity\.weekly_spread": "how much their weeks differ",
    r"activity\.(mean|recent|typical|longest)_gap": "their {} gap between active days",
    r"activity\.silence_over_gap": "the present silence, in usual gaps",
    r"activity\.silence_over_longest": "the present silence over their longest",
    r"past_target\.last": "the target in the last horizon",
    r"past_target\.before_last": "the target in the horizon before the last",
    r"past_target\.mean": "the target in the last four horizons",
    r"candidates\.own_(\d+)d": "their days with this title ({}-day memory)",
    r"candidates\.own_days": "their days with this title in all",
    r"candidates\.own_events_last_time": "their events on their last day with this title",
    r"candidates\.own_rank": "its place among their own titles",
    r"candidates\.own_share": "share of their active days with this title",
    r"candidates\.own_titles": "different titles watched",
    r"candidates\.own_repeats": "share of their titles that they came back to",
    r"candidates\.days_since_(last|first)": "days since they {} watched it",
    r"candidates\.wait_over_gap": "days since they watched it, in their usual gaps",
    r"candidates\.popularity_(\d+)d": "its popularity, against the top title's ({}-day memory)",
    r"candidates\.popularity_(\d+)h": "its popularity, against the top title's ({}-hour memory)",
    r"candidates\.ease(?:_lift)?": "how much their titles lead to it, by EASE",
    r"candidates\.ease_latest": "how much their latest titles lead to it, by EASE",
    r"candidates\.user_heavy": "how many titles they have watched (log)",
    r"candidates\.user_mainstream": "how popular their titles are (log)",
    r"candidates\.user_late": "how old their titles were when they watched them (log)",
    r"candidates\.audience_heavy": "how much more its viewers watch than they do",
    r"candidates\.audience_mainstream": "how much more its viewers keep to hits than they do",
    r"candidates\.audience_late": "how much later its viewers come to titles than they do",
    r"candidates\.days_since_release": "days since its release",
    r"candidates\.match_(.+)": "share of their titles that are like it in {}",
    r"candidates\.title_(.+)_popularity": "how popular titles with its {} are",
    r"candidates\.title_(.+)_days_ago": "days since its {}",
    r"candidates\.title_(.+)": "its {}",
    r"candidates\.(?:trend|slow_trend|rise)": "how fast it is rising",
    r"candidates\.reach": "its viewers in all, against the top title's",
    r"candidates\.age": "days since it was first watched",
    r"candidates\.(?:repeat|comeback)_rate": "its number of viewers, and how many return, if any",
    r"candidates\.coviewing(?:_lift)?": "how much it is watched together with their titles",
    r"candidates\.nearness": "how near it is to their taste, by DeepWalk",
    r"(?:deepwalk|node2vec|tastes)\.taste_(\d+)": "taste in titles, direction {}",
}
# What `memories`, `logs` and `pairs` compute, each of other events.
_SUMMARIES = {
    r"events": "events",
    r"days": "active days",
    r"days_since_(last|first)": "days since the {} event",
    r"days_since_2nd_last": "days since the active day before the last",
    r"rate": "share of days active since the first event",
    r"days_(\d+)d": "recent active days ({}-day memory)",
    r"events_(\d+)d": "recent events ({}-day memory)",
    r"days_before_last_\d+d": "active days in the months before the last event",
    r"mean_gap": "mean gap between active days",
    r"gap_spread": "how much the gaps between active days differ",
    r"silence_over_gap": "the present silence, in usual gaps",
    r"(.+)_(last|highest)": "{1} {0}",
    r"(.+)_(mean|sum)_(\d+)d": "{1} of {0} ({2}-day memory)",
    r"(.+?)_share_(.+)_(\d+)d": "share of events whose {} is {} ({}-day memory)",
    r"(.+)_days_ago": "days since the latest {}",
    r"(.+)_missing": "events with no {} yet",
}


def meaning(column: str) -> str:
    """Describe the feature "set.name" in words. A user's own gets its name, without underscores."""
    for pattern, words in _PATTERNS.items():
        if found := re.fullmatch(pattern, column, re.DOTALL):
            return words.format(*found.groups())
    source, _, name = column.partition(".")
    log, _, own = name.partition(".") if source == "logs" else ("", "", name)
    starts = {"memories": "", "logs": f"in {log}: ", "pairs": "with this title: "}
    if source in starts:
        for pattern, words in _SUMMARIES.items():
            if found := re.fullmatch(pattern, own, re.DOTALL):
                return starts[source] + words.format(*found.groups()).replace("_", " ")
    if source in _SEQUENCES and (lag := re.fullmatch(r"time_slot(_total)?(?:_(\d+)w_ago)?", name)):
        when = "last week" if lag[2] == "1" else f"{lag[2]} weeks ago" if lag[2] else "in the past"
        return f"{_SEQUENCES[source]}{' in this slot' if lag[2] and not lag[1] else ''} {when}"
    return f"{name.removesuffix(CATEGORY)} ({source})".replace("_", " ")


def family(column: str) -> str:
    """Return the description shared by features that differ only in half-life or smoothing."""
    return re.sub(r" \((\d+-(?:week|day|hour) memory|give or take \d h)\)$", "", meaning(column))
