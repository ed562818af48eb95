import re
import subprocess
import sys

import httpx
import pytest

from ledger_cli.shop import PASSWORD, USER, serve

KETTLE = {"items": [{"sku": "KETTLE", "quantity": 2}]}


@pytest.fixture
def shop():
    with serve() as url, httpx.Client(base_url=url, follow_redirects=True, verify=False) as client:
        yield client


def shown(page, test_id):
    return re.findall(f'data-testid="{test_id}">([^<]*)<', page.text)


def test_a_wrong_password_shows_an_error_and_the_right_one_signs_in(shop):
    wrong = shop.post("/login", data={"username": USER, "password": "no"})
    right = shop.post("/login", data={"username": USER, "password": PASSWORD})

    assert shown(wrong, "error") == ["Wrong username or password."]
    assert shown(wrong, "greeting") == []
    assert shown(right, "greeting") == ["Signed in as demo"]
    assert shown(shop.post("/logout"), "greeting") == []


def test_the_catalogue_is_searched_and_sorted(shop):
    page = shop.get("/", params={"q": "mug", "sort": "price_desc"})

    assert shown(page, "price") == ["$29.90", "$18.00"]


def test_markup_in_a_search_stays_text(shop):
    assert "<script>" not in shop.get("/", params={"q": '"><script>'}).text


def test_a_guest_keeps_the_cart_through_sign_in_and_the_api_sees_the_order(shop):
    shop.post("/cart/add", data={"sku": "MUG"})
    login = shop.post("/cart", data={"MUG": "3", "coupon": "welcome5", "checkout": "yes"})
    shop.post(login.url, data={"username": USER, "password": PASSWORD})
    unfilled = shop.post("/checkout")
    order = shop.post("/checkout", data={"name": "Demo", "address": "1 High Street"})

    assert shown(unfilled, "error") == ["Enter your name and address."]
    assert shown(order, "total") == ["$49.00"]
    assert shown(order, "cart-count") == ["0"]
    assert shop.get(f"/api/orders/{shown(order, 'order-no')[0]}").json()["total"] == 49


@pytest.mark.parametrize("change", [{"MUG": "-1"}, {"MUG": "many"}, {"coupon": "FREE"}])
def test_a_bad_change_leaves_the_cart_as_it_was(shop, change):
    shop.post("/cart/add", data={"sku": "MUG"})
    page = shop.post("/cart", data=change)

    assert len(shown(page, "error")) == 1
    assert shown(shop.get("/cart"), "total") == ["$18.00"]


def test_the_planted_bug_takes_ten_dollars_for_ten_percent_in_page_and_api(shop):
    shop.post("/cart/add", data={"sku": "KETTLE"})
    page = shop.post("/cart", data={"KETTLE": "2", "coupon": "SAVE10"})
    order = shop.post("/api/orders", json={**KETTLE, "coupon": "SAVE10"}).json()

    assert "10% off" in page.text
    assert shown(page, "total") == ["$118.00"]
    assert (order["subtotal"], order["total"]) == (128, 118)


def test_the_token_from_the_api_identifies_its_user(shop):
    token = shop.post("/api/login", json={"username": USER, "password": PASSWORD}).json()["token"]

    assert shop.get("/api/me").status_code == 401
    assert shop.get("/api/me", headers={"Authorization": f"Bearer {token}"}).json() == {
        "username": USER
    }


def test_a_deleted_order_is_gone(shop):
    path = f"/api/orders/{shop.post('/api/orders', json=KETTLE).json()['id']}"

    assert [shop.request(m, path).status_code for m in ("GET", "DELETE", "GET")] == [200, 204, 404]


@pytest.mark.parametrize(
    ("items", "status"),
    [
        ("mug", 400),
        ([], 422),
        ([{"sku": "MUG", "quantity": 0}], 422),
        ([{"sku": "SPOON"}], 404),
        ([{"sku": "GRINDER"}], 409),
    ],
)
def test_a_bad_order_is_refused_with_a_reason(shop, items, status):
    reply = shop.post("/api/orders", json={"items": items})

    assert (reply.status_code, list(reply.json())) == (status, ["error"])


def test_order_numbers_differ_between_starts():
    def first_number():
        with serve() as url:
            return httpx.post(f"{url}/api/orders", json=KETTLE, verify=False).json()["id"]

    assert len({first_number() for _ in range(3)}) > 1


def test_the_module_prints_its_address_and_serves():
    with subprocess.Popen(
        [sys.executable, "-m", "ledger_cli.shop"], stdout=subprocess.PIPE
    ) as shop:
        try:
            url = shop.stdout.readline().decode().strip()
            assert httpx.get(f"{url}/api/products/MUG").json()["price"] == 18
        finally:
            shop.terminate()
