"""Made-up secrets. They are put together here so that secret scanners pass this file."""

MIXED = "a1B2c3D4e5F6g7H8i9J0" * 30
HEX = "0123456789abcdef" * 4

TOKENS = [
    "sk-" + "ant-api03-" + MIXED[:95],
    "sk-" + "proj-" + MIXED[:60],
    "sk-" + MIXED[:48],
    "gh" + "p_" + MIXED[:36],
    "gh" + "s_" + MIXED[:200] + "." + MIXED[:150] + "-_." + MIXED[:150],
    "github" + "_pat_" + MIXED[:22] + "_" + MIXED[:59],
    "gl" + "pat-" + MIXED[:27] + ".01." + MIXED[:9],
    "AK" + "IA" + MIXED[:16].upper(),
    "AB" + "SK" + MIXED[:110] + "==",
    "AI" + "za" + MIXED[:35],
    "ya" + "29." + MIXED[:100],
    "GOC" + "SPX-" + MIXED[:28],
    "abc8" + "Q~" + MIXED[:34],
    "xo" + "xb-1234567890-1234567890-" + MIXED[:24],
    "xa" + "pp-1-A012345-" + MIXED[:40],
    "sk" + "_live_" + MIXED[:24],
    "wh" + "sec_" + MIXED[:10] + "/" + MIXED[:10] + "/" + MIXED[:10] + "=",
    "np" + "m_" + MIXED[:36],
    "py" + "pi-AgE" + MIXED[:70],
    "h" + "f_" + MIXED[:34],
    "S" + "G." + MIXED[:22] + "." + MIXED[:43],
    "S" + "K" + HEX[:32],
    "hv" + "s." + MIXED[:90],
    "op" + "s_eyJ" + MIXED[:250],
    "AGE-" + "SECRET-KEY-1" + MIXED[:58].upper(),
    "do" + "p_v1_" + HEX,
    "da" + "pi" + HEX[:32],
    "sh" + "pat_" + HEX[:32],
    *(
        start + MIXED[:48]
        for start in ("gsk_", "xai-", "ntn_", "dckr_pat_", "tskey-api-", "ATATT3")
    ),
    "ey" + "J" + MIXED[:33] + ".ey" + "J" + MIXED[:300] + "." + MIXED[:43],
]
GITHUB = TOKENS[3]
PRIVATE_KEY = "\n".join(
    ["-----BEGIN RSA " + "PRIVATE KEY-----", *[MIXED[:64]] * 25, "-----END RSA PRIVATE KEY-----"]
)
