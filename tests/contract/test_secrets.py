import io
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from rich.console import Console
from rich.panel import Panel

from loopd.contract.secrets import Mask, secrets_in
from loopd.formats.results import Record
from loopd.journal.masking import masked
from tests.support.results import record

SECRET = "s3cr/et+Va lue-0123456789"


@pytest.mark.parametrize(
    "template",
    [
        "401 for url: https://api.example/v1?key=@&n=1",
        "postgres://me:@@db/x",
        "https://@@github.example/repo",
        "https://hooks.example/@",
        "https://chat.example/api/webhooks/@",
        '{"api_key": "@", "speed": 3}',
        r'"{\"accessToken\": \"@\"}"',
        "wandb_key: @",
        "export WANDB_API_KEY='@'; ls",
        "ALL,HF_TOKEN=@,N=2",
        "run --password @ --fast",
        "run --hf-token=@",
        "curl -u me:@ host",
        "Authorization: Bearer @",
    ],
)
def test_a_secret_is_known_by_its_place(template):
    assert Mask()(template.replace("@", "CANARY_value", 1)) == template.replace("@", "***", 1)


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'rgb_front_left'",
        "Missing key: backbone.layer1.0.conv1.weight",
        "invalid token: expired",
        '{"max_new_tokens": 128, "eos_token": "</s>", "camera_key": "rgb_front_left", "use_auth_token": true}',
        "--tokenizer llama-base --token-file /etc/hostname --no-auth --two-pass 1",
        "docker run -u 1000:1000 -e HF_TOKEN=$HF_TOKEN https://example.org:8080/a@b",
    ],
)
def test_ordinary_text_stays(text):
    assert Mask()(text) == text


def test_settings_and_paths_are_no_secrets(tmp_path):
    env = {"TOKENIZERS_PARALLELISM": "false", "SSH_AUTH_SOCK": "/run/agent", "PWD": "/gone/away", "USE_TOKEN": "1"}
    env |= {"GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path), "OPENAI_KEY": "abcdefgh", "DB_PASSWORD": "hunter2"}
    assert list(secrets_in(env)) == ["abcdefgh", "hunter2"]


@pytest.mark.parametrize("spell", [str, quote, quote_plus, lambda text: json.dumps(text)[1:-1], lambda text: text[:11]])
def test_a_known_secret_is_masked_however_it_is_spelt(spell):
    assert Mask([SECRET])(f"refused {spell(SECRET)}") == "refused ***"


@pytest.mark.parametrize("width", range(30, 46))
@pytest.mark.parametrize("show", [Console.print, Console.log, lambda console, text: console.print(Panel(text))])
def test_a_secret_that_rich_wraps_over_lines_is_masked_whole(width, show):
    secret, console = (
        "QW3RX7YZ" * 2 + "K9JX4VB8N" * 3,
        Console(file=io.StringIO(), width=width + 30 * (show is Console.log)),
    )
    show(console, f"used:{secret}")
    assert secret not in (printed := console.file.getvalue())
    assert set(re.sub(r"\[.*]|:\d+", "", Mask([secret])(printed))) & set(secret) == set()


def test_a_word_that_begins_a_password_stays():
    assert Mask(["simulator123"])("the simulator refused simulator123") == "the simulator refused ***"


def test_a_short_secret_is_masked_beside_its_name():
    assert Mask(["abc"]).within(["abc", "--password", "abc"]) == ["abc", "--password", "***"]


def test_a_long_secret_is_masked_to_its_end():
    assert Mask()(f'token="{"ab12" * 1000}" n=1') == 'token="***" n=1'


def test_a_field_that_a_fork_adds_to_its_record_is_masked_too():
    fields = record("1").model_dump() | {"endpoint": "https://api.example/v1?key=CANARY_in_a_record"}
    assert "CANARY" not in masked(Record.model_validate(fields), Mask([])).model_dump_json()
