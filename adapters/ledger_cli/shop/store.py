"""What the shop sells and remembers. It knows nothing of HTTP."""

import itertools
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Final

USER: Final = "demo"
PASSWORD: Final = "correct-horse-battery"
MAX_QUANTITY: Final = 99


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Product:
    sku: str
    name: str
    price: Decimal
    description: str
    in_stock: bool = True


PRODUCTS: Final = {
    product.sku: product
    for product in (
        Product("MUG", "Stoneware Mug", Decimal("18.00"), "Speckled glaze, holds 350 ml."),
        Product("KETTLE", "Gooseneck Kettle", Decimal("64.00"), "A slow, steady pour."),
        Product("BEANS", "House Blend Beans", Decimal("14.50"), "Cocoa and plum, 250 g."),
        Product("DRIPPER", "Ceramic Dripper", Decimal("26.00"), "Brews one or two cups."),
        Product("CUP", "Travel Mug", Decimal("29.90"), "Keeps warm for six hours."),
        Product("GRINDER", "Hand Grinder", Decimal("89.00"), "Steel burrs, walnut knob.", False),
    )
}

COUPONS: Final[dict[str, Callable[[Decimal], Decimal]]] = {
    "WELCOME5": lambda subtotal: Decimal("5.00"),
    # The planted bug: the shop promises 10% off, and this takes off 10 dollars.
    "SAVE10": lambda subtotal: Decimal("10.00"),
}


def product(sku: str) -> Product:
    if sku not in PRODUCTS:
        raise Refusal(404, "No such product.")
    return PRODUCTS[sku]


def search(query: str, sort: str) -> list[Product]:
    found = [p for p in PRODUCTS.values() if query.strip().lower() in p.name.lower()]
    if sort in ("price_asc", "price_desc"):
        found.sort(key=lambda p: p.price, reverse=sort == "price_desc")
    return found


def priced(quantities: Mapping[str, int], coupon: str | None) -> dict[str, object]:
    """The lines and totals of a cart or an order."""
    items = []
    subtotal = Decimal("0.00")
    for sku, quantity in quantities.items():
        item = product(sku)
        if not item.in_stock:
            raise Refusal(409, f"{item.name} is sold out.")
        if not 1 <= quantity <= MAX_QUANTITY:
            raise Refusal(422, f"The quantity must be between 1 and {MAX_QUANTITY}.")
        total = item.price * quantity
        subtotal += total
        items.append(
            dict(sku=sku, name=item.name, price=item.price, quantity=quantity, total=total)  # noqa: C408
        )
    if coupon and coupon not in COUPONS:
        raise Refusal(422, "That coupon is not valid.")
    discount = COUPONS[coupon](subtotal) if coupon and items else Decimal("0.00")
    return {
        "items": items,
        "coupon": coupon or None,
        "subtotal": subtotal,
        "discount": discount,
        "total": subtotal - discount,
    }


@dataclass
class Visitor:
    user: str | None = None
    cart: dict[str, int] = field(default_factory=dict)
    coupon: str | None = None


class Store:
    """Not thread-safe: the server handles one request's logic at a time."""

    def __init__(self) -> None:
        self.visitors: dict[str, Visitor] = {}
        self.orders: dict[str, dict[str, object]] = {}
        # Other ids at each start, so that a test cannot pass by remembering one.
        self._ids = itertools.count(100_000 + secrets.randbelow(800_000))

    def admit(self, visitor: Visitor) -> str:
        token = secrets.token_hex(16)
        self.visitors[token] = visitor
        return token

    def sign_in(self, visitor: Visitor, user: object, password: object) -> str:
        if (user, password) != (USER, PASSWORD):
            raise Refusal(401, "Wrong username or password.")
        return self.admit(Visitor(USER, visitor.cart, visitor.coupon))

    def place(self, quantities: Mapping[str, int], coupon: str | None) -> dict[str, object]:
        if not quantities:
            raise Refusal(422, "An order needs at least one item.")
        totals = priced(quantities, coupon)
        number = next(self._ids)
        order = self.orders[str(number)] = {"id": number, "status": "confirmed", **totals}
        return order

    def order(self, number: str) -> dict[str, object]:
        if number not in self.orders:
            raise Refusal(404, "No such order.")
        return self.orders[number]
