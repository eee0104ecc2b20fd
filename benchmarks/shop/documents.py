"""Orders as a shop's events carry them: about 1 KB of JSON, with no two alike."""

from datetime import UTC, datetime, timedelta
from random import Random
from typing import Any
from uuid import UUID

FIRST_NAMES = ["Ana", "Bruno", "Chloe", "Daniel", "Elif", "Farid", "Grace", "Hiro", "Inês", "Jonas"]
LAST_NAMES = ["Almeida", "Becker", "Costa", "Dubois", "Evans", "Fischer", "Garcia", "Haddad"]
STREETS = ["Station Road", "Rua das Flores", "Market Street", "Avenida Central", "Mill Lane"]
CITIES = ["Lisbon", "Manchester", "Recife", "Rotterdam", "Toronto", "Valencia"]
MATERIALS = ["Ceramic", "Cotton", "Glass", "Leather", "Linen", "Oak", "Steel", "Wool"]
PRODUCTS = ["apron", "blanket", "bowl", "desk lamp", "notebook cover", "serving tray", "tote bag"]
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


def order(random: Random, store: str) -> dict[str, Any]:
    lines = [_line(random) for _ in range(random.randint(3, 6))]
    created_at = NEW_YEAR + timedelta(days=random.uniform(0, 365))
    paid_at = created_at + timedelta(seconds=random.uniform(5, 600))
    total = sum(float(line["total"]) for line in lines)
    return {
        "id": _uuid(random),
        "number": random.randrange(10**6),
        "store": store,
        "status": "paid",
        "currency": "EUR",
        "total": f"{total:.2f}",
        "created_at": created_at.isoformat(),
        "customer": _customer(random),
        "shipping_address": {
            "street": f"{random.randint(1, 900)} {random.choice(STREETS)}",
            "city": random.choice(CITIES),
            "postal_code": f"{random.randrange(10**7):07}",
        },
        "payment": {
            "method": random.choice(["card", "transfer", "wallet"]),
            "reference": f"pay_{random.randbytes(12).hex()}",
            "paid_at": paid_at.isoformat(),
        },
        "lines": lines,
    }


def _customer(random: Random) -> dict[str, Any]:
    first_name = random.choice(FIRST_NAMES)
    last_name = random.choice(LAST_NAMES)
    return {
        "id": _uuid(random),
        "name": f"{first_name} {last_name}",
        "email": f"{last_name.lower()}{random.randrange(1000)}@example.com",
        "phone": f"+351{random.randrange(10**9):09}",
    }


def _line(random: Random) -> dict[str, Any]:
    quantity = random.randint(1, 4)
    price = random.randint(300, 12_000) / 100
    return {
        "id": random.randrange(10**7),
        "sku": f"SKU-{random.randrange(10**6):06}",
        "name": f"{random.choice(MATERIALS)} {random.choice(PRODUCTS)}",
        "quantity": quantity,
        "unit_price": f"{price:.2f}",
        "total": f"{quantity * price:.2f}",
    }


def _uuid(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))
