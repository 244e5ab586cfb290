"""A server on loopback with the pages and replies that yt-dlp's Bilibili extractors read."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

UID, PAGE_SIZE = 4242, 4
PUBLISHED = int(time.time()) // 86400 * 86400 - 10 * 86400
CAPTCHA = '<script>window._riskdata_ = {"v_voucher": "made-up"}</script>'
SINGLE_QUOTED_CAPTCHA = CAPTCHA.replace('"', "'")
VOUCHER = {"v_voucher": "made-up"}
CODE_THEN_DATA = '{"code": -509, "ttl": 1}{"code": 0, "data": {}}'


def video(number):
    return {
        "bvid": f"BV1{number:09}",
        "aid": 100_000_000 + number,
        "cid": number + 1,
        "title": f"牛肉面 {number}",
        "desc": "一行\n又一行",
        "pubdate": PUBLISHED - number * 86400,
        "stat": {"view": 50_000 + 997 * (number % 31), "like": 900 + number, "reply": 40},
        "pages": [{"page": 1, "cid": number + 1, "part": "上"}],
    }


class StandIn(ThreadingHTTPServer):
    """The site's host is the first part of a path, and `calls` lists each path's last word.

    `faults` maps the number of a call to its reply: an HTTP status, a code, a page or `data`.
    `series` are the videos that the uploader's list shows only as one entry.
    """

    def __init__(self, videos=6):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.videos = {each["bvid"]: each for each in map(video, range(videos))}
        self.deleted, self.series, self.calls, self.faults = set(), [], [], {}
        self.address = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, word, query):
        """Return a page as text, the `data` of a JSON reply, or an HTTP status."""
        if word.startswith(("BV", "av")):
            return self._page(word)
        if word == str(UID):
            return "<title>面馆的个人空间-</title>"
        if word == "nav":
            key = f"https://example.invalid/{'k' * 32}.png"
            return {"wbi_img": {"img_url": key, "sub_url": key}}
        if word in ("search", "playurl") and "w_rid" not in query:
            return -352
        if word == "search":
            return self._uploads(int(query["mid"]), int(query["pn"]))
        if word == "seasons_archives_list":
            archives = [{"bvid": name} for name in self.series]
            return {"page": {"page_size": 30, "total": len(archives)}, "archives": archives}
        if word == "pagelist":
            return self.videos[query["bvid"]]["pages"]
        if word == "playurl":
            media = {"baseUrl": f"{self.address}/media", "id": 16}
            return {"timelength": 253_400, "dash": {"video": [media]}}
        return {} if word in ("v2", "detail") else 404

    def _page(self, name):
        known = [
            each for each in self.videos.values() if name in (each["bvid"], f"av{each['aid']}")
        ]
        if not known:
            return 404
        state = {
            "videoData": known[0],
            "upData": {"mid": UID, "name": "面馆"},
            "tags": [{"tag_name": "美食"}, {"tag_name": "how to"}],
        }
        state = {"error": {"trueCode": -404}} if name in self.deleted else state
        return f"<script>window.__INITIAL_STATE__={json.dumps(state)};</script>"

    def _uploads(self, uid, page):
        entries = [{"bvid": name} for name in self.videos if name not in self.series]
        entries += [{"mid": UID, "meta": {"attribute": 156, "id": 7}}] * bool(self.series)
        entries *= uid == UID
        shown = entries[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        return {"list": {"vlist": shown}, "page": {"ps": PAGE_SIZE, "count": len(entries)}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, site = urlsplit(self.path), self.server
        word, fault = address.path.rsplit("/", 1)[1], site.faults.pop(len(site.calls), None)
        site.calls.append(word)
        status, reply = 200, fault or site.answer(word, dict(parse_qsl(address.query)))
        if isinstance(reply, int):
            status, reply = max(reply, 200), json.dumps({"code": reply, "message": "no"})
        elif not isinstance(reply, str):
            reply = json.dumps({"code": 0, "data": reply})
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply.encode())))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass
