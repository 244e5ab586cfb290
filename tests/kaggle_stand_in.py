"""A server on loopback that answers the official kaggle package as its SDK's types describe."""

import base64
import io
import json
import os
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME, KEY = "kktv-slots", "made-up-key"
# The package has no setting for its address, so each new interpreter is told before it starts.
_REDIRECT = """
import importlib.abc, importlib.machinery, sys

class Redirect(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path, target=None):
        if name == "kagglesdk.kaggle_env":
            spec = importlib.machinery.PathFinder.find_spec(name, path)
            run = spec.loader.exec_module
            def redirected(module):
                run(module)
                module._env_to_endpoint.update(dict.fromkeys(module._env_to_endpoint, {address!r}))
            spec.loader.exec_module = redirected
            return spec

sys.meta_path.insert(0, Redirect())
"""


class StandIn(ThreadingHTTPServer):
    """`files` is what a download holds. `calls` lists each request's last word and body.

    The request whose last word is `silent` gets no answer.
    """

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.files, self.calls, self.uploads, self.upload_status = {}, [], [], 200
        self.verdict = {"status": "COMPLETE", "publicScore": "0.81234"}
        self.silent, self.closing = None, threading.Event()
        home.mkdir()
        (home / "sitecustomize.py").write_text(_REDIRECT.format(address=self.address))
        self.environment = {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(home), os.getenv("PYTHONPATH")])),
            "HOME": str(home),
            "KAGGLE_CONFIG_DIR": str(home),
            "KAGGLE_USERNAME": "tester",
            "KAGGLE_KEY": KEY,
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        super().__exit__(*error)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        site, call, request = self.server, self.path.rpartition("/")[2], json.loads(self._body())
        site.calls.append((call, request))
        if call == site.silent:
            return site.closing.wait()
        if call == "IntrospectToken":
            return self._json({"active": False})
        if (
            self.headers["Authorization"]
            != f"Basic {base64.b64encode(f'tester:{KEY}'.encode()).decode()}"
        ):
            return self._json({"code": 401, "message": "Unauthenticated"}, 401)
        if request["competitionName"] != NAME:
            return self._json({"code": 403, "message": "Permission denied"}, 403)
        if call == "DownloadDataFiles":
            return self._reply(302, b"", Location=f"{site.address}/archive.zip?signature=secret")
        answers = {
            "StartSubmissionUpload": {"token": "blob", "createUrl": f"{site.address}/upload"},
            "CreateSubmission": {"message": "Successfully submitted", "ref": 7},
            "ListSubmissions": {
                "submissions": [
                    {"ref": 8, "status": "COMPLETE", "publicScore": "0.5"},
                    {"ref": 7, **site.verdict},
                ]
            },
        }
        return self._json(answers[call])

    def do_GET(self):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in self.server.files.items():
                archive.writestr(name, content)
        self._reply(200, packed.getvalue(), **{"Content-Type": "application/zip"})

    def do_PUT(self):
        self.server.uploads.append(self._body())
        if self.server.silent == "upload":
            return self.server.closing.wait()
        return self._reply(self.server.upload_status, b"")

    def log_message(self, *words):
        pass

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _json(self, answer, status=200):
        self._reply(status, json.dumps(answer).encode(), **{"Content-Type": "application/json"})

    def _reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
