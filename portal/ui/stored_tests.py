"""The stored tests, each with its result on its policy's draft."""

from functools import cache
from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path

from admission.documents.yaml import dump_value
from portal.config import config
from portal.people.access import access_of
from portal.people.models import Role
from portal.playground import stored_tests
from portal.playground.models import StoredTest
from portal.store.drafts import draft_contents
from portal.ui.page import find, page, require
from portal.ui.playground import playground_view
from portal.ui.read_only_admin import ReadOnlyAdmin

PAGE_SIZE = 50


@admin.register(StoredTest)
class StoredTestAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        playground = path("try/", self.admin_site.admin_view(playground_view), name="playground")
        return [playground, *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require(request, Role.VIEWER)
        tests, contents = self.get_queryset(request), cache(draft_contents)
        if (policy := request.GET.get("policy", "")).isdecimal():
            tests = tests.filter(entry=int(policy[:18]))
        shown = Paginator(tests, PAGE_SIZE).get_page(request.GET.get("page"))
        runs = [stored_tests.run_test(test, contents(test.entry.cluster), config.masks) for test in shown]
        return page(request, "playground/tests.html", "Stored tests", runs=runs, shown=shown, policy=policy)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        test, access = find(self, request, object_id), access_of(request.user)
        if request.method == "POST":
            deleting = request.POST.get("action") == "delete"
            if deleting:
                stored_tests.delete_test(test, by=access)
            else:
                stored_tests.accept_result(test, config.masks, by=access)
            messages.success(request, "The test is deleted." if deleting else "The test expects that now.")
            return redirect("admin:playground_storedtest_changelist")
        run = stored_tests.run_test(test, draft_contents(test.entry.cluster), config.masks)
        return page(
            request,
            "playground/test.html",
            test.name,
            opts=self.opts,
            original=test,
            run=run,
            review=dump_value(run.kept.case.request),
            patch=dump_value(run.kept.patch) if run.kept.patch else "",
            editable=stored_tests.can_keep(test.entry, test.namespace, access),
        )
