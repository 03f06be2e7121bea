import pytest

from scema_memory.text.secrets import mask

NOISE = "a1B2c3D4e5F6g7H8i9J0" * 2
PREFIXES = ["sk-", "sk-ant-api03-", "sk_live_", "ghp_", "glpat-", "AIza", "xoxb-", "hf_", "npm_"]


@pytest.mark.parametrize(
    "text",
    [
        *(f"use {prefix}{NOISE} here" for prefix in PREFIXES),
        f"line\\nghp_{NOISE}",
        f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}",
        f"postgres://app:{NOISE}@db/shop",
        f"redis://:p@{NOISE}@cache",
        f"curl -H 'Authorization: Bearer {NOISE}'",
        f"AWS_SECRET_ACCESS_KEY={NOISE}",
        f'{{"api_key": "{NOISE}"}}',
        f"my password is: {NOISE[:8]}",
        f'os.environ["API_KEY"] = "{NOISE}#$!"',
        f"**Password:** {NOISE}",
        f"OPENAI_KEY=/{NOISE} run --api-key {NOISE}",
        f"curl -u admin:{NOISE} postgres://u:%40{NOISE}@db/x",
        "-----BEGIN RSA PRIVATE" + f" KEY-----\n{NOISE}\n-----END RSA PRIVATE KEY-----",
        f"<private>\n{NOISE}</private> and <PRIVATE>{NOISE}",
    ],
)
def test_a_secret_is_masked_once(text):
    masked, count = mask(text)
    assert NOISE[:8] not in masked and count and mask(masked) == (masked, 0)


@pytest.mark.parametrize(
    "text",
    [
        "reverted 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "job 123e4567-e89b-12d3-a456-426614174000 in /srv/app/task-runner-for-2026-reports/main.py",
        "https://example.org:8443/a@b and git@example.org:team/repo.git",
        "token = load_token_v2_from_disk() and password=$PASSWORD and max_tokens=100000",
        "token = oauth2_client.access_token; password = sha256(raw); secret: config/prod2/a.yaml",
        "git checkout sk-1234-fix-the-login-page, then http://localhost:3000?email=a@b.org",
        "it starts with -----BEGIN RSA PRIVATE" + " KEY----- and fails; `<private>` is a tag",
        "the password is wrong; secret: /run/secrets/db_2026_key",
    ],
)
def test_hashes_paths_and_code_stay(text):
    assert mask(text) == (text, 0)
