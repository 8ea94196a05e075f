"""A workbench in a process of its own, as a user starts it."""

import http.client
import re
import signal
import subprocess
import sys
import time
from urllib.parse import urlencode, urlsplit


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.start()

    def start(self, port=0):
        command = [
            sys.executable,
            "-m",
            "syntaxlens",
            "workbench",
            str(self.folder),
            "--no-browser",
        ]
        self.process = subprocess.Popen(
            [*command, "--port", str(port)], stdout=subprocess.PIPE, text=True
        )
        self.address = self.process.stdout.readline().split()[-1]
        self.host = urlsplit(self.address).netloc
        self.cookie = ""
        self.cookie = (
            self.ask("/?" + urlsplit(self.address).query).getheader("set-cookie").split(";")[0]
        )

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.communicate(timeout=20)

    def ask(self, path, body=None, method=None, **headers):
        """A dict is posted as a form. The reply has its `content` and `text`."""
        sent = {"Cookie": self.cookie, "Origin": f"http://{self.host}"} | headers
        connection = http.client.HTTPConnection(self.host, timeout=120)
        body = urlencode(body, doseq=True) if isinstance(body, dict) else body
        connection.request(
            method or ("GET" if body is None else "POST"),
            path,
            body,
            {name.replace("_", "-"): value for name, value in sent.items() if value},
        )
        reply = connection.getresponse()
        reply.content = reply.read()
        reply.text = reply.content.decode(errors="replace")
        connection.close()
        return reply

    def version(self, path="/"):
        return re.search(r'name="_?version" value="(\w+)"', self.ask(path).text)[1]

    def state(self):
        """That of the latest run."""
        return re.search(r'data-state="(\w+)"', self.ask("/runs").text)[1]

    def until(self, is_so, seconds=120):
        deadline = time.monotonic() + seconds
        while not is_so():
            assert time.monotonic() < deadline, self.ask("/runs?part=1").text
            time.sleep(0.05)

    def finished(self):
        self.until(lambda: self.state() not in ("waiting", "running"))
        return self.state()
