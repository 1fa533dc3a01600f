"""The sidebar. It offers only what the user may open."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.urls import reverse

from portal.people.access import access_of
from portal.store.approvals import visible_approvals
from portal.store.exceptions import visible_requests

# A model's label stands for its list; any other name is a page's.
_GROUPS = {
    "": [("Overview", "monitoring", "index")],
    "Write": [
        ("Policies", "policy", "store.policy"),
        ("Chains", "format_list_numbered", "store.chain"),
        ("Playground", "science", "playground"),
        ("Stored tests", "checklist", "playground.storedtest"),
        ("Revisions", "difference", "store.revision"),
        ("Policies in the cluster", "hub", "following.applied"),
    ],
    "Release": [
        ("Publish", "publish", "store_release_publish"),
        ("Replays", "replay", "replay.replay"),
        ("Approvals", "approval", "store.approval"),
        ("Releases", "history", "store.release"),
        ("Controls", "emergency_home", "store_release_controls"),
    ],
    "Watch": [
        ("Decisions", "gavel", "log.decision"),
        ("Exceptions", "key", "store.exceptionentry"),
        ("Exception requests", "front_hand", "store.exceptionrequest"),
        ("Findings", "troubleshoot", "findings.finding"),
        ("Shadow differences", "compare_arrows", "following.difference"),
        ("Reports", "description", "reports.report"),
        ("Report schedules", "schedule", "reports.schedule"),
    ],
    "Operate": [
        ("Jobs", "pending_actions", "jobs.job"),
        ("Scans", "radar", "findings.scan"),
        ("Failed writes", "sync_problem", "generation.work"),
        ("Replicas", "dns", "registration.replica"),
        ("Registration", "webhook", "registration.registration"),
        ("Monitor", "monitor_heart", "registration.monitor"),
        ("Lost releases", "database_off", "registration.lostrelease"),
        ("Gaps in the log", "running_with_errors", "log.gap"),
    ],
    "People": [
        ("Users", "group", "auth.user"),
        ("API tokens", "password", "people.token"),
        ("Changes", "manage_history", "people.changerecord"),
    ],
}


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    access = access_of(request.user)
    if not access.can_view:
        return []
    lists = {
        model["model"]._meta.label_lower: model
        for app in admin.site.get_app_list(request)
        for model in app["models"]
    }
    pages = {
        "index": True,
        "playground": access.can_author,
        "store_release_publish": access.can_author,
        "store_release_controls": access.can_administer,
    }
    links = {label: model["admin_url"] for label, model in lists.items()}
    links |= {name: reverse(f"admin:{name}") for name, allowed in pages.items() if allowed}
    current = max((link for link in links.values() if request.path.startswith(link)), key=len, default="")
    waiting = {
        "store.approval": visible_approvals(access).filter(state="requested").count(),
        "store.exceptionrequest": visible_requests(access).filter(state="requested").count(),
    }

    def item(title: str, icon: str, name: str) -> dict[str, Any]:
        badge = {"badge": waiting.get(name), "badge_variant": "warning"}
        return {"title": title, "icon": icon, "link": links[name], "active": links[name] == current, **badge}

    placed = {name for rows in _GROUPS.values() for _, _, name in rows}
    rest = [(str(model["name"]), "list", label) for label, model in lists.items()]
    groups = _GROUPS | {"More": sorted(row for row in rest if row[2] not in placed)}
    return [
        {"title": title, "items": [item(*row) for row in rows if row[2] in links]}
        for title, rows in groups.items()
    ]
