"""The host's name, logo and colour, from `WEBHOOKS["PORTAL"]`."""

from typing import Any, NamedTuple

from django.templatetags.static import static

from django_webhooks.conf import conf

DEFAULT_COLOR = "#4f46e5"
# Above this relative luminance, black text has more contrast than white (WCAG 2).
LIGHT = 0.179


class Brand(NamedTuple):
    name: Any
    logo_url: str
    home_url: str


def brand() -> Brand:
    logo = conf.portal.get("LOGO") or ""
    return Brand(
        conf.portal.get("NAME") or "Webhooks",
        logo if not logo or logo.startswith("/") else static(logo),
        conf.portal.get("HOME_URL") or "",
    )


def stylesheet() -> str:
    digits = (conf.portal.get("COLOR") or DEFAULT_COLOR).strip().removeprefix("#")
    color = bytes.fromhex("".join(digit * 2 for digit in digits) if len(digits) == 3 else digits)
    text = "#000" if _luminance(color) > LIGHT else "#fff"
    return f":root {{ --button-bg: #{color.hex()}; --button-fg: {text}; }}\n"


def _luminance(color: bytes) -> float:
    shares = (byte / 255 for byte in color)
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue
