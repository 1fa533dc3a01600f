"""Logging in through the form."""

from django.test import Client

from tests.support.people import PASSWORD


def log_in(name, password=PASSWORD, forwarded=""):
    fields = {"username": name, "password": password}
    return Client().post("/admin/login/", fields, headers={"X-Forwarded-For": forwarded}).status_code
