"""Settings for the portal, the relay and the workers. docs/configuration.md lists the variables."""

import secrets
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.http.request import split_domain_port

from admission.datadir import DataDir
from portal.logs import logging_config

django_stubs_ext.monkeypatch()

env = environ.Env()
DATA = DataDir.from_environment()

SECRET_KEY = env.str("GATEHOUSE_SECRET_KEY", "") or (
    DATA.secret_key.read_text() if DATA.secret_key.exists() else secrets.token_urlsafe(50)
)
DEBUG = False

_URLS = [urlsplit(url) for url in env.str("GATEHOUSE_PORTAL_URL", "").split()]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *(split_domain_port(url.netloc)[0] for url in _URLS)]
# A proxy that ends TLS forwards plain HTTP, so the browser's origin differs from the request's.
CSRF_TRUSTED_ORIGINS = [f"{url.scheme}://{url.netloc}" for url in _URLS]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = {url.scheme for url in _URLS} == {"https"}

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "portal.people",
    "portal.jobs",
    "portal.store",
    "portal.log",
    "portal.registration",
    "portal.replay",
    "portal.findings",
    "portal.reports",
]
MIDDLEWARE = [
    "portal.health.probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "portal.urls"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"

_PACKAGE = Path(__file__).resolve().parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel holds the templates inside the package; a checkout holds them beside it.
        "DIRS": [_PACKAGE / "templates", _PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_PACKAGE / "static"]
WHITENOISE_USE_FINDERS = True

if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("DATABASE_URL") | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}
    if "postgresql" in DATABASES["default"]["ENGINE"]:
        # Without these, a database that vanishes without a word would hold a query for many minutes.
        _TIMEOUTS = {"connect_timeout": 5, "keepalives_idle": 5, "tcp_user_timeout": 15_000}
        DATABASES["default"]["OPTIONS"] = _TIMEOUTS | DATABASES["default"].get("OPTIONS", {})
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": DATA.database,
            "OPTIONS": {
                # A transaction that starts by reading cannot wait for the write lock later.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                "init_command": "PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL",
            },
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

PUBLISH_CHECKS: list[str] = []
"""Functions, by dotted name, that take a `Proposal` and give a `PolicyError` for each reason to stop it."""

REDIS_URL = env.str("REDIS_URL", "")

USE_TZ = True
TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = logging_config()

UNFOLD = {
    "SITE_TITLE": "Gatehouse",
    "SITE_HEADER": "Gatehouse",
    "SITE_URL": None,
    "STYLES": [f"{STATIC_URL}gatehouse/portal.css"],
}
