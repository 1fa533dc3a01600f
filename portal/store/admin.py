"""Registers the store's pages. Each lives in a module of `pages`."""

from django.contrib import admin

from portal.store.models import Chain, ExceptionEntry, Policy, Release, Revision
from portal.store.pages.chains import ChainAdmin
from portal.store.pages.policies import ExceptionAdmin, PolicyAdmin
from portal.store.pages.releases import ReleaseAdmin
from portal.store.pages.revisions import RevisionAdmin

admin.site.register(Policy, PolicyAdmin)
admin.site.register(ExceptionEntry, ExceptionAdmin)
admin.site.register(Chain, ChainAdmin)
admin.site.register(Release, ReleaseAdmin)
admin.site.register(Revision, RevisionAdmin)
