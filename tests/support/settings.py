"""The product's settings, on a scratch data folder and with none of this machine's variables."""

import atexit
import os
import shutil
import tempfile
from unittest import mock

from devtools.environment import clean_environment
from portal.config import config

_scratch = tempfile.mkdtemp(prefix="gatehouse-tests-")
atexit.register(shutil.rmtree, _scratch, ignore_errors=True)

with mock.patch.dict(os.environ, clean_environment() | {"GATEHOUSE_DATA_DIR": _scratch}, clear=True):
    from portal.settings import *  # noqa: F403

vars(config).clear()  # what it has read was the scratch folder's

DATABASES["default"]["TEST"] = {"MIGRATE": False}  # noqa: F405  (see django_db_setup)
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
