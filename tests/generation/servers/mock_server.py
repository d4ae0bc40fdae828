"""A llama-server on loopback whose replies to /completion are scripted, for what a real one seldom does."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROPERTIES = {"total_slots": 2, "default_generation_settings": {"n_ctx": 512}}


def event(content="", **members):
    data = json.dumps({"content": content, "stop": False, **members}, ensure_ascii=False)
    return f"data: {data}\n\n".encode()


def pieces(*texts, **last):
    """A whole stream."""
    return [*map(event, texts), event(**{"stop": True, "stop_type": "eos", **last})]


def status(code, message="no", **headers):
    return code, {"error": {"code": code, "message": message}}, headers


class MockServer(ThreadingHTTPServer):
    """A reply is an iterable of chunks, a triple from `status`, or a function from the body to either."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.properties = [], []
        self.bodies, self.keys, self.paths = [], [], []
        self.hung_up, self.ended = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.ended.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(self.server.properties.pop(0) if self.server.properties else (200, PROPERTIES, {}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/apply-template"):
            self._send((200, {"prompt": "\n".join(each["content"] for each in body["messages"])}, {}))
        elif self.path.endswith("/tokenize"):
            self._send((200, {"tokens": [len(word) for word in body["content"].split()]}, {}))
        else:
            self.server.bodies.append(body)
            reply = self.server.replies.pop(0)
            self._send(reply(body) if callable(reply) else reply)

    def _send(self, reply):
        self.server.keys.append(self.headers.get("Authorization"))
        self.server.paths.append(self.path)
        code, chunks, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        try:
            self.send_response(code)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            for chunk in [json.dumps(chunks).encode()] if isinstance(chunks, dict) else chunks:
                self.wfile.write(chunk)
        except ConnectionError:
            self.server.hung_up.set()

    def log_message(self, *arguments):
        return
