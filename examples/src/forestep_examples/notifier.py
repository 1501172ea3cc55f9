import json
import urllib.request

import forestep as fs


class Webhook(fs.Notifier):
    """Posts each event as `{"text": ...}`, which the incoming webhooks of many chat apps take."""

    url: str

    def notify(self, event: fs.Event) -> None:
        body = json.dumps({"text": f"{event.time}: {event.text}"}).encode()
        request = urllib.request.Request(self.url, body, {"Content-Type": "application/json"})
        # If this raises, the run goes on and offers the event again later.
        urllib.request.urlopen(request, timeout=10).close()
