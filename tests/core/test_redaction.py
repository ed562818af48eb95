"""The redactor by itself: what it masks, what it spares, and that it does so in linear time."""

import html
import json
import random
from base64 import b64encode, urlsafe_b64encode
from datetime import date
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger_core.masking import Redactor, is_secret_key
from ledger_core.model.values import encode, exact, restored

CANARY = "Zq7canary9Xw"
SECRET_KEYS = [
    "password", "PASSWORD", "passwd", "pwd", "newPassword", "password_confirmation", "password1",
    "DB_PASS", "passphrase", "Authorization", "Proxy-Authorization", "Cookie", "set-cookie",
    "token",
    "access_token", "accessToken", "IDToken", "csrftoken", "X-CSRF-Token", "tokens", "secret",
    "client_secret", "SECRETKEY", "api key", "api_key", "apiKey", "X-API-Key", "private_key", "jwt",
    "credentials", "JSESSIONID", "sessionId", "密码", "登录口令", "令牌", "密钥",
    "confirmpassword", "passwordconfirm", "PGPASSWORD", "authtoken", "appsecret", "myapikey", "pw",
    "Passwort", "Mot de passe", "contraseña",
]  # fmt: skip
ORDINARY_KEYS = [
    "tokenizer", "secretary", "passport", "passenger", "compass", "passed", "keyboard", "key",
    "author", "session", "token_type", "tokenCount", "password_changed_at", "token response",
    "passwd_changed_on",
    "[secret:A]", "passwordless", "password_file", "Token Name",
]  # fmt: skip
ENCODINGS = {
    "raw": str,
    "URL": lambda text: quote(text, safe=""),
    "URL with slashes": quote,
    "form": quote_plus,
    "form in URL": lambda text: quote(quote_plus(text), safe=""),
    "JSON": lambda text: json.dumps(text)[1:-1],
    "JSON in JSON": lambda text: json.dumps(json.dumps(text, ensure_ascii=False)[1:-1])[1:-1],
    "JSON from PHP": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "HTML": html.escape,
    "HTML by number": lambda text: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    "ascii": lambda text: ascii(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "base64": lambda text: b64encode(text.encode()).decode().rstrip("="),
    "base64url": lambda text: urlsafe_b64encode(text.encode()).decode().rstrip("="),
}


def knowing(*secrets, crowd=0):
    """With a `crowd` of other secrets, the index is used."""
    redactor = Redactor()
    fillers = (it for n in range(crowd) for it in (f"crowd{n}filler", f"q-{n}", f"j-{n}", f"v-{n}"))
    for secret in [*secrets, *fillers]:
        redactor.learn(secret)
    return redactor


@pytest.mark.parametrize("key", SECRET_KEYS)
def test_what_stands_under_a_secret_key_is_masked_and_learned(key):
    value = {"a": [{key: CANARY}]}
    for form in [value, json.dumps(value), json.dumps(json.dumps(value)), [[key, CANARY]]]:
        redactor = Redactor()

        assert redactor.may_change(encode(form))
        assert CANARY not in str(redactor.mask(form))
        assert redactor.text(f"x{CANARY}x") == "x[secret:1]x"


def test_keys_match_as_whole_words():
    assert [key for key in ORDINARY_KEYS if is_secret_key(key)] == []


def test_under_a_secret_key_everything_is_masked_but_booleans_null_and_the_empty():
    value = exact({"secret": [True, None, "", 1234, {"k": b"\xff"}, date.min], "total_tokens": 12})

    assert Redactor().mask(value) == {
        "secret": [True, None, "", "[secret:1]", {"k": "[secret:2]"}, "[secret:3]"],
        "total_tokens": 12,
    }


@pytest.mark.parametrize(
    "text",
    [
        *["send `Authorization: token @`, then GET /v1", "send `Cookie: sid=@` to /v1"],
        *["Bearer @", "authorization: bearer @", "Authorization: Token @", "Bearer%20@"],
        *["postgres://app:@\0db.example/x", "https:\\/\\/u:@\0h", "/a?b=1&access_token=@&c=2"],
        *["user%5Bpassword%5D=@", "user[password]=@", "next=%2Fa%3Ftoken%3D@%26b%3D1"],
        *["a\\u0026token=@", "a\\npassword=@", "DB_PASS=@", "--password=@", "password = '@'"],
        *["assert password == '@'", "password: @", "API key: @.", "请输入很长的登录密码：@，然后"],
        *["Login(user='a', password='@')", "{'token': b'@'}", 'error {"token":"@"', 'token="@'],
        *['got "{\\"token\\": \\"@\\"}"', "got {'cookies': {'sid': '@', 'n': [1]}}", '"pwd": @}'],
        *["Cookie: a=1; sid=@", "Set-Cookie: sid=@; Path=/", "[('X-Api-Key', '@')]"],
        *["<Password>@</Password>", '<input value="@" type="password">', 'token="@\n"'],
        "<meta name='csrf-token' content='@'>",
        *['<add key="Password" value="@"/>', "\ndb:\n  password: |\n    @\n  port: 5", "/a?sig=@"],
        'Content-Disposition: form-data; name="password"\r\n\r\n@\r\n--x',
        *["PGPASSWORD=@ psql", "mysql --password @ -h db", "login --api-key '@'", "パスワード: @"],
        *["run(['x', '--token', '@'])", "curl -s -u ann:@ http://h", "Authorization: Basic @"],
    ],
)
def test_a_credential_in_running_text_is_masked_and_learned(text):
    redactor, text = Redactor(), text.replace("@", CANARY).replace("\0", "@")

    masked = redactor.text(f"{CANARY} {text}")

    assert masked.startswith("[secret:") and CANARY not in masked
    assert redactor.text(masked) == masked


JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjMifQ.dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
KEY_LINES = "\n".join(b64encode(random.Random(n).randbytes(48)).decode() for n in range(3))


@pytest.mark.parametrize(
    ("before", "credential", "after"),
    [
        ("Got ", JWT, "."),
        ("/cb#id%3D", JWT, "&b"),
        ("-----BEGIN RSA PRIVATE KEY-----\n", KEY_LINES, "\n-----END RSA PRIVATE KEY-----"),
        ("-----BEGIN OPENSSH PRIVATE KEY-----\r\n", KEY_LINES.replace("\n", "\r\n"), ""),
        ("'-----BEGIN PRIVATE KEY-----\\n", KEY_LINES.replace("\n", "\\n"), "-----END'"),
        ("use ", "ghp_" + "a1B2" * 9, " now"),
        ("use ", "AKIA" + "ABCD2345" * 2, ""),
        ("(", "sk-proj-" + "a1B2" * 9, ")"),
        ("db:\n  password: ", "letmein", "\n  port: 5"),
        ("password: ", "123456", ""),
    ],
)
def test_a_credential_is_told_by_its_shape(before, credential, after):
    text = before + credential + after

    assert Redactor().may_change(encode([text]))
    assert Redactor().text(text) == f"{before}[secret:1]{after}"


def test_the_argument_after_a_secret_flag_is_masked():
    command = ["psql", "--password", "pw", "--token", "--verbose", "--host", "db"]

    assert Redactor().mask(command) == [*command[:2], "[secret:1]", *command[3:]]
    assert Redactor().mask({"required": ["password", "name"]}) == {"required": ["password", "name"]}


def test_secrets_are_read_from_their_variables():
    environ = {"LEDGER_SECRET_SHOP": CANARY, "LEDGER_SECRET_UNSET": "", "HOME": "/home/ann"}

    assert Redactor(environ).text(f"/home/ann {CANARY}") == "/home/ann [secret:SHOP]"


def test_what_the_operator_wrote_in_the_clear_is_not_hidden_on_suspicion():
    redactor = Redactor()
    redactor.make_public(f'Sign in as Alexander with {CANARY}; expect "This field is required."')

    seen = redactor.mask(
        {"set-cookie": "user=Alexander", "password": ["This field is required."], "token": CANARY}
    )

    assert seen["password"] == ["This field is required."]
    assert redactor.text(f"Alexander, {CANARY}") == f"Alexander, {seen['token']}"


def test_a_suspect_changes_no_plan_until_it_is_known_to_be_a_secret():
    redactor = Redactor()
    redactor.mask({"set-cookie": "theme=standard"})
    redactor.take_new()

    with redactor.without_suspects():
        assert redactor.text("standard") == "standard"
        redactor.learn("standard")
        assert redactor.text("standard") == "[secret:2]"
    assert b"standard" in [form.written for form in redactor.take_new()[0]]


def test_pieces_of_a_secret_are_masked_in_text_that_was_cut_short():
    redactor = knowing("a-secret-0123456789-of-some-length")

    assert (
        redactor.fragments("assert 'a-secret-01...some-length' == [secret:1], 0123")
        == "assert '[secret:PART]...[secret:PART]' == [secret:1], 0123"
    )


def test_the_end_of_a_secret_in_base64_is_masked_in_text_that_was_cut_short():
    tail = b64encode(f"ann:{CANARY}".encode()).decode()[-13:]

    assert knowing(CANARY).fragments(f"'ppp...{tail}'") == f"'ppp...[secret:PART]{tail[-3:]}'"


def test_spans_count_characters():
    assert knowing("密码 abc/1").spans("é 密码 abc/1 and %E5%AF%86%E7%A0%81+abc%2F1") == [
        (2, 10),
        (15, 41),
    ]


def test_a_quoted_credential_that_is_no_json_is_masked_all_the_same():
    assert Redactor().text('token="a\\q"') == 'token="[secret:1]"'


def test_source_code_in_a_traceback_teaches_no_secret():
    redactor = Redactor()

    redactor.text("token = response.json()\nsign_in(password=password, secret=self.settings)")

    assert redactor.text("response.json() password self.settings").count("[secret") == 0


def test_only_the_credential_is_taken_out_of_a_text():
    basic = b64encode(f"demo:{CANARY}".encode()).decode()
    text = f"GET /a?token=abc&page=2 with Basic {basic}, then {CANARY}."

    assert (
        Redactor().text(text)
        == "GET /a?token=[secret:1]&page=2 with Basic [secret:2], then [secret:3]."
    )


@pytest.mark.parametrize(
    "text",
    [
        "The password is wrong, so no token is issued",
        "Password: required. Token: expired. Authorization: none",
        "Basic checks of bearer bonds, a Bearer token and Basic auth",
        "tests/test_token.py::test_refresh and TestToken::test_x at cases/password.md:7",
        "POST http://token-service:8080/oauth/token: 401 Unauthorized",
        "GET /login?password= HTTP/1.1 and ?token=null&max_tokens=100",
        "Write to me@shop.example or see https://shop.example:8443/@me",
        "fields ['password', 'username'] and ('token', 'other')",
        '{"token": null, "pass": 12, "password": "", "cookies": [], "x": 1.0}',
        '<input type="password" value=""><input name="q" value="mug"><token>true</token><b>x</b>',
        "token=${secret:API} Bearer ${seen:login.token} password: [secret:A]",
        '{"Access-Control-Allow-Credentials": "true"}',
        "密码：不能为空",
        "只带请求头 `Authorization: token <sha1>`，GET /api/v1/user。",
        'The nearest there: "Password:", "Password confirmation:", "Enabled"',
        "Cookie:\nnext line",
        "Reset password API; wrong password: 401; the token 2 and the password field",
        "docker login --password-stdin host1 --token --verbose, or --password <value>",
        "The task-1234567890123456789012 and a desk-lamp, -----BEGIN PRIVATE KEY----- is refused",
    ],
)
def test_ordinary_text_passes_unchanged(text):
    assert knowing(CANARY).text(text) == text


@pytest.mark.parametrize("crowd", [0, 5])
@settings(max_examples=40)
@given(
    secret=st.text("ab7Z /+&%\"'<\\\n=-é密😀", min_size=8, max_size=14).filter(str.strip),
    lead=st.sampled_from([0, 1, 2, 3, 4090]),
)
def test_a_known_secret_is_masked_in_every_encoding(crowd, secret, lead):
    redactor = knowing(secret, crowd=crowd)
    for name, encoded in ENCODINGS.items():
        text = "~" * lead + f"({encoded(secret)})"

        assert redactor.may_change(encode([text])), name
        rest = redactor.text(text)[lead:]
        assert "[secret:" in rest and encoded(secret) not in rest, name


@pytest.mark.parametrize("shift", range(3))
def test_a_known_secret_is_masked_inside_longer_base64(shift):
    encoded = b64encode(f"{'u' * shift}demo:{CANARY}:and more".encode()).decode()

    before, after = knowing(CANARY).text(encoded).split("[secret:1:1]")

    assert len(before + after) <= len(encoded) - len(CANARY) * 4 // 3 + 1


def test_a_secret_that_stands_raw_and_encoded_in_one_text_is_masked_both_times():
    assert knowing("open sesame").text("open sesame?open+sesame") == "[secret:1]?[secret:1:1]"


@pytest.mark.parametrize("crowd", [0, 5])
def test_a_short_secret_is_masked_only_as_a_whole_token(crowd):
    masked = knowing("test", "x!", crowd=crowd).text(
        "latest tests: test, a%3Dtest, \\ntest, x!y ax!"
    )

    assert masked == "latest tests: [secret:1], a%3D[secret:1], \\n[secret:1], [secret:2]y ax!"


def test_a_short_value_under_a_secret_key_is_not_learned():
    assert Redactor().mask({"token": "abc", "name": "abc"}) == {
        "token": "[secret:1]",
        "name": "abc",
    }


def test_the_longest_secret_wins_and_overlapping_ones_leave_nothing():
    redactor = knowing("abcdefgh", "abcdefgh-1234", "1234-wxyz")

    assert redactor.text("abcdefgh-1234 abcdefgh-1234-wxyz") == "[secret:1] [secret:1][secret:2:1]"


def test_a_known_secret_is_masked_in_keys_numbers_bytes_and_odd_text():
    redactor = knowing(CANARY, "123456", " padded-secret\n")
    value = [
        {CANARY: 123456},
        b"\xff" + CANARY.encode(),
        f"\ud800{CANARY}",
        "padded-secret",
        b"\xff",
    ]

    masked = list(map(restored, redactor.mask(exact(value))))

    assert masked == [
        {"[secret:1]": "[secret:2]"},
        b"\xff[secret:1]",
        "\ud800[secret:1]",
        "[secret:3:1]",
        b"\xff",
    ]


def test_a_secret_with_lone_surrogates_is_masked_whole_and_in_part():
    assert (
        knowing(f"{CANARY}\ud800a").text(f"{CANARY}\ud800a a {CANARY}")
        == "[secret:1] a [secret:1:1]"
    )


def test_equal_secrets_share_a_marker_and_different_ones_never_do():
    redactor = Redactor()
    names = [
        redactor.declare(*pair) for pair in [("1", "one"), ("A", "two"), ("A", "six"), ("A", "six")]
    ]
    redactor.declare("密码", "ten")
    redactor.declare("BLANK", " ")

    assert names == ["1", "A", "A_3", "A_3"]
    assert (
        redactor.text("one two six ten one")
        == "[secret:1] [secret:A] [secret:A_3] [secret:SECRET] [secret:1]"
    )
    assert redactor.declared("A_3") == redactor.hidden["[secret:A_3]"] == "six"


def test_nested_json_keeps_its_layout_where_it_can_and_stays_json():
    redactor = Redactor()

    assert (
        redactor.text('{\n "token":"abc",\n "n":1.50\n}')
        == '{\n "token":"[secret:1]",\n "n":1.50\n}'
    )
    assert json.loads(redactor.text('{"pwd":1234,"n":1}')) == {"pwd": "[secret:2]", "n": 1}


def test_a_cookie_gives_up_its_value_but_not_its_domain():
    redactor = Redactor()
    cookies = {"cookies": [{"name": "sid", "value": CANARY, "domain": "shop.example"}]}
    redactor.mask({"set-cookie": "sid=another-secret; Domain=shop.example; HttpOnly"})

    assert redactor.text(f"got {cookies}") == "got " + str(redactor.mask(cookies))
    assert (
        redactor.text(f"shop.example {CANARY} another-secret")
        == "shop.example [secret:2] [secret:3]"
    )


def test_named_values_and_auth_pairs_are_masked():
    value = {
        "headers": [{"name": "X-Api-Key", "value": "k"}, {"name": "Host", "value": "h"}],
        "auth": ["demo", "pw"],
    }

    assert Redactor().mask(value) == {
        "headers": [{"name": "X-Api-Key", "value": "[secret:1]"}, {"name": "Host", "value": "h"}],
        "auth": ["demo", "[secret:2]"],
    }


def test_a_template_keeps_its_parameters():
    value = {"password": "${pw}", "url": "/a?token=${token}", "Authorization": "Bearer ${secret:A}"}

    assert Redactor().mask(value, template=True) == value


@pytest.mark.parametrize(
    ("sentence", "passwords"),
    [
        ("Sign in as demo with password hunter2.", ["hunter2"]),
        ('The password is "open sesame"', ["open sesame"]),
        ("Use the password `p@ss w`, then set the password to N3w!", ["p@ss w", "N3w!"]),
        ("**Password:** let-me-in", ["let-me-in"]),
        ("PASSWORD=abc123", ["abc123"]),
        ("输入密码abc123，点击登录", ["abc123"]),
        ("密码为“秘密口诀”", ["秘密口诀"]),
        ('用户"ann"密码"秘密"', ["秘密"]),
        ('点击"忘记密码"，然后点击"发送"', []),
        ('Click "Forgot password" and "Send"', []),
        ("Reset password API", []),
        ("wrong password: 401", []),
        ("A wrong password locks the account", []),
        ("The password-reset page and the passwords 2FA tab", []),
        ('The password field shows "Required"', []),
        ("The password doesn't match in the password test", []),
        ("Try a password of 100 characters, password 8-20, password (any), password ***", []),
        ("test_login[password is wrong]", []),
        ("密码错误时显示提示，密码为空，密码8位", []),
        ("Use password ${secret:SHOP}, password ${column} or password [secret:A]", []),
    ],
)
def test_what_follows_the_word_password_is_one_if_it_is_quoted_or_mixed(sentence, passwords):
    redactor = Redactor()

    redactor.learn_from_prose(sentence)

    assert list(redactor.hidden.values()) == passwords


# At this size a quadratic scan would run into the suite's time limit.
@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        *[
            ("", unit)
            for unit in ['"token":[', '"token":{', "token:é", "token:", "token=", 'token:\\"']
        ],
        *[
            ("", unit)
            for unit in ["password “", "<input token ", "<token>", "://a:", "${token", "bearer "]
        ],
        *[
            ("password", " "),
            ("token:'", "\\"),
            ('"token":["', '\\"'),
            ("cookie: ", "a"),
            ("token ", "密"),
        ],
        *[
            ("token=", "a"),
            ("token=", "a-"),
            ("Bearer ", "."),
            ("token ", "%25"),
            ("password is ", "*"),
            ("", "eyJa"),
            ("", "eyJa.eyJa"),
            ("", "curl -u "),
            ("", "sk-"),
            ("key=", "&key="),
            ("key=", ";a=a"),
            ("token: |\n", " token: |\n"),
            ("token", "[secret:1]"),
            ("", "PRIVATE KEY-----"),
            ("token=" + "a" * 100_000 + "b" + "a" * 30 + " ", "a"),
        ],
    ],
    ids=lambda text: text[:20],
)
def test_hostile_text_takes_linear_time(opening, unit):
    redactor, text = knowing(CANARY + "/"), opening + unit * (200_000 // len(unit))

    redactor.learn_from_prose(text)

    assert CANARY not in redactor.text(f"{text}\n{CANARY}/")


def test_thousands_of_secrets_learned_from_one_log_are_all_masked():
    generator = random.Random(1)
    tokens = [urlsafe_b64encode(generator.randbytes(24)).decode() for _ in range(3000)]
    tokens += [f"Passw0rd-{number:04}" for number in range(300)]
    redactor = Redactor()

    masked = redactor.text("".join(f"{it} is in /a?token={it}&b=%20\n" for it in tokens))

    markers = [line.split() for line in masked.splitlines()]
    assert all(words[3] == f"/a?token={words[0]}&b=%20" for words in markers)
    assert len({words[0] for words in markers if words[0].startswith("[secret:")}) == len(tokens)


def test_thousands_of_secrets_in_chinese_are_all_found_raw_and_escaped():
    generator = random.Random(1)
    secrets = [
        "".join(chr(generator.randint(0x4E00, 0x9FA5)) for _ in range(8)) for _ in range(2000)
    ]
    redactor = Redactor()

    for number, secret in enumerate(secrets, 1):
        redactor.learn(secret)
        assert redactor.text(f"是{secret}吗") == f"是[secret:{number}]吗"

    assert redactor.text(" ".join(map(quote, secrets))).split() == [
        f"[secret:{number}:1]" for number in range(1, 2001)
    ]
