"""Registers the store's pages. Each lives in a module of `pages`."""

from django.contrib import admin

from portal.store.models import Approval, Chain, ExceptionEntry, ExceptionRequest, Policy, Release, Revision
from portal.store.pages.chains import ChainAdmin
from portal.store.pages.exceptions import ExceptionAdmin, ExceptionRequestAdmin
from portal.store.pages.policies import PolicyAdmin
from portal.store.pages.releases import ApprovalAdmin, ReleaseAdmin
from portal.store.pages.revisions import RevisionAdmin

admin.site.register(Policy, PolicyAdmin)
admin.site.register(ExceptionEntry, ExceptionAdmin)
admin.site.register(ExceptionRequest, ExceptionRequestAdmin)
admin.site.register(Chain, ChainAdmin)
admin.site.register(Release, ReleaseAdmin)
admin.site.register(Approval, ApprovalAdmin)
admin.site.register(Revision, RevisionAdmin)
