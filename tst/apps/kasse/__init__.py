"""A small site on Django, for the task in django-task.ts."""
