"""A stand-in for the few calls of Grafana's HTTP API that replay makes, written from its docs."""
import json


class Grafana:
    def __init__(self, prefix="", token=None):
        self.prefix, self.token = prefix, token
        self.dashboards, self.annotations = {}, []
        self.provisioned, self.unlisted = set(), set()

    def __call__(self, request):
        if request.headers["Authorization"] != (self.token and f"Bearer {self.token}"):
            return 401, {"message": "Unauthorized"}
        assert request.path.startswith(self.prefix + "/")
        path = request.path[len(self.prefix):]
        if request.method == "POST":
            assert request.headers["Content-Type"] == "application/json"
            action = {"/api/dashboards/db": self.save, "/api/annotations": self.annotate}[path]
            return action(json.loads(request.body))
        if path == "/api/search":
            assert request.query["type"] == ["dash-db"]
            return 200, [{"uid": uid, "url": f"{self.prefix}/d/{uid}/slug", "type": "dash-db"}
                         for uid, dashboard in self.dashboards.items() if uid not in self.unlisted
                         and set(request.query.get("tag", [])) <= set(dashboard["tags"])]
        if path == "/api/annotations":
            return 200, [one for one in self.annotations
                         if set(request.query.get("tags", [])) <= set(one["tags"])][:100]
        place, _, uid = path.rpartition("/")
        if uid not in self.dashboards or place not in ("/d", "/api/dashboards/uid"):
            return 404, {"message": "Dashboard not found"}
        if place == "/d":
            return 200, "<!DOCTYPE html>"
        return 200, {"dashboard": self.dashboards[uid],
                     "meta": {"provisioned": uid in self.provisioned, "folderUid": ""}}

    def save(self, content):
        dashboard = content["dashboard"]
        if dashboard["uid"] in self.provisioned:
            return 400, {"message": "Cannot save provisioned dashboard"}
        if dashboard["uid"] in self.dashboards and not content.get("overwrite"):
            return 412, {"message": "A dashboard with the same uid already exists"}
        assert dashboard["title"] and len(dashboard["uid"]) <= 40 and not dashboard.get("id")
        self.dashboards[dashboard["uid"]] = dashboard
        return 200, {"uid": dashboard["uid"], "status": "success"}

    def annotate(self, content):
        if not content["text"]:
            return 400, {"message": "text field should not be empty"}
        assert isinstance(content["time"], int) and isinstance(content["timeEnd"], int)
        self.annotations.append(content)
        return 200, {"message": "Annotation added", "id": len(self.annotations)}
