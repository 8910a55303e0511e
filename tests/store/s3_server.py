"""moto's S3 server on loopback, which prints its port. A bucket's name chooses a fault."""

import logging
import threading

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
# What these buckets answer to a conditional write.
UNCONDITIONAL = {"old": "501 NotImplemented", "strict": "400 InvalidArgument", "failing": "502 BadGateway"}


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
        if "HTTP_IF_NONE_MATCH" in request and (status := UNCONDITIONAL.get(path[1:].partition("-")[0])):
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            respond(status, [("Content-Type", "application/xml")])
            return [f"<Error><Code>{status[4:]}</Code><Message>{status[4:]}</Message></Error>".encode()]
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
