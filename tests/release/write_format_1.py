"""Writes format_1.json, in a checkout of 0.1.0 (commit bdad813). See writing.py."""

import writing


def use_the_release():
    from django_webhooks import schedule

    known = writing.use_the_basics()
    schedule.install()
    return known


if __name__ == "__main__":
    writing.write(1, use_the_release)
