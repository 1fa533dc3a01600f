"""The admin pages for drafts and releases."""
