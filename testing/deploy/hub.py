"""One commit of one repository, served as the Hugging Face hub would."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def hub(repository, commit, folder):
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    digests = {name: hashlib.sha1(data).hexdigest() for name, data in files.items()}
    tree = [{"type": "file", "path": name, "size": len(data), "oid": digests[name]} for name, data in files.items()]
    about = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
    pages = {f"/{repository}/resolve/{commit}/{name}": data for name, data in files.items()}
    pages[f"/api/models/{repository}/revision/{commit}"] = json.dumps(about).encode()
    pages[f"/api/models/{repository}/tree/{commit}"] = json.dumps(tree).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (page := pages.get(self.path.partition("?")[0])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("content-length", len(page))
            self.send_header("etag", hashlib.sha1(page).hexdigest())
            self.send_header("x-repo-commit", commit)
            self.end_headers()
            self.wfile.write(page if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
