"""What an object uses of a quota, and whether a request fits in one."""
