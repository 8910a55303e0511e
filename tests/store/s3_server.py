"""moto's S3 server on loopback, which prints its port. A bucket's name chooses a fault."""

import logging
import threading

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


def main():
    s3, lock = create_backend_app("s3"), threading.Lock()

    def application(request, respond):
        path = request["PATH_INFO"]
        deleting = request["REQUEST_METHOD"] == "DELETE"
        if path.startswith("/undeletable") and request["QUERY_STRING"].startswith("delete"):
            # S3 answers a bulk delete with 200, and lists the keys that it refused.
            respond("200 OK", [("Content-Type", "application/xml")])
            return [b"<DeleteResult>" + DENIED + b"</DeleteResult>"]
        if path.startswith("/denied") or (path.startswith("/undeletable") and deleting):
            respond("403 Forbidden", [("Content-Type", "application/xml")])
            return [DENIED]
        if path.startswith("/careless"):
            request.pop("HTTP_IF_NONE_MATCH", None)
        # moto checks a write's condition and then writes, where S3 does both at once.
        with lock:
            return list(s3(request, respond))

    logging.disable()
    server = make_server("127.0.0.1", 0, application, threaded=True)
    print(server.port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
