"""The headers of the known video files."""

from primetime.competition.column_names import column_key
from primetime.competition.reading.tables import Table
from primetime.competition.spec import SPEC_FILE, VideoColumns

# For each role, its names in order of preference: one file has both comment_count and comments.
NAMES = {
    "id": ("video_id", "bvid", "id"),
    "published": (
        "published_at",
        "publish_time",
        "published_time",
        "created",
        "published",
        "snippet.publishedAt",
        "timestamp",
        "upload_date",
    ),
    "observed": ("fetched_at", "observed_at", "trending_date"),
    "views": ("view_count", "views", "play", "plays", "statistics.viewCount"),
    "likes": ("like_count", "likes", "like", "statistics.likeCount"),
    "dislikes": ("dislike_count", "dislikes"),
    "comments": ("comment_count", "comment", "comments", "statistics.commentCount"),
    "onscreen": ("video_review",),
    "channel": ("channel_id", "mid", "uploader_id", "channel", "snippet.channelId"),
    "channel_name": ("channel_title", "author", "uploader", "snippet.channelTitle"),
    "category": ("category_id", "typeid", "category", "snippet.categoryId"),
    "category_name": ("category_name", "typename"),
    "title": ("title", "video_title", "snippet.title"),
    "description": ("description", "snippet.description"),
    "tags": ("tags", "tag", "snippet.tags"),
    "length": ("length", "duration", "contentDetails.duration"),
    "language": ("audio_language", "default_language", "language"),
    "live": ("is_live",),
    "licensed": ("licensed_content",),
    "for_kids": ("made_for_kids",),
    "captions": ("caption_available",),
    "comments_disabled": ("comments_disabled", "comment_disable"),
    "ratings_disabled": ("ratings_disabled", "rating_disable"),
}
COUNTS = ("views", "likes", "dislikes", "comments", "onscreen")
FLAGS = ("live", "licensed", "for_kids", "captions")


def expected(columns: VideoColumns) -> list[str]:
    return [name for role, own in columns for name in ([own] if own else NAMES[role])]


def positions(table: Table, columns: VideoColumns, required: tuple[str, ...]) -> dict[str, int]:
    found = {}
    for role, own in columns:
        fix = f'Name the right one in {SPEC_FILE}, under [columns]: {role} = "...".'
        places = (table.find(name) for name in ([own] if own else NAMES[role]))
        if (at := next((at for at in places if at is not None), None)) is not None:
            found[role] = at
        elif role in required or (own and (role not in COUNTS or "views" in required)):
            table.require(own or NAMES[role][0], fix)
    return found


def has_all(table: Table, *names: str) -> bool:
    return set(map(column_key, names)) <= set(map(column_key, table.header))


def is_bilibili(table: Table) -> bool:
    return has_all(table, "bvid") or has_all(table, "mid", "play")


def roles(table: Table) -> set[str]:
    """Return the roles that a file's header has, or none if it is no file of videos."""
    found = set(positions(table, VideoColumns(), ()))
    return found if found >= {"id", "published", "views"} else set()
