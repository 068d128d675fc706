//! What is and is not a secret, beyond each rule's own examples.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use turnstop::checkpoint::Action;
use turnstop::scan::{Scanner, Subject};

use crate::support::Sandbox;
use crate::support::sample::{expand, key};

static SCANNER: LazyLock<Scanner> = LazyLock::new(Scanner::default);

/// Each finding's rule, action and text.
fn scan<'a>(path: &str, text: &'a str) -> Vec<(&'static str, Action, &'a str)> {
    let subject = Subject::secrets_of_file(path, text);
    SCANNER
        .scan(subject)
        .detections
        .into_iter()
        .map(|found| (found.rule.id, found.action, &text[found.bytes]))
        .collect()
}

#[test]
fn the_whole_value_is_found_whatever_stands_around_it() {
    let cases = [
        ("a.txt", "(«sk-ant-api03-<93 url>AA»),"),
        ("a.sh", "claude login «sk-ant-oat01-<95 url>» --force"),
        ("a.txt", "token «ghs_<7 digits>_<jwt>»."),
        ("a.py", "genai.configure('«AQ.Ab8RN6<44 url>»')"),
        ("a.cs", r#"var c = "Server=db1;User ID=billing;Password=«<12 b62>»;";"#),
        ("a.json", r#"{"log": "first\n«sk-ant-api03-<93 url>AA»\n"}"#),
        (".env", "DB_PASSWORD=«<16 b62>» # rotated\r\n"),
        ("a.yaml", "db:\n  password: «<16 b62>»\n"),
        ("a.yaml", "api_token: |\n  «<40 b62>»\n"),
        ("a.toml", "[db]\npassword = '«<16 b62>»'"),
        ("a.ini", "[db]\npwd = «<16 b62>»"),
        ("a.properties", "spring.datasource.password=«<16 b62>»"),
        ("a.xml", "<property name=\"password\" value=\"«<16 b62>»\"/>"),
        ("a.go", "secretKey := []byte(\"«<32 b62>»\")"),
        ("a.rs", "const API_KEY: &str = \"«<32 hex>»\";"),
        ("a.java", "props.put(\"db.password\", \"«<16 b62>»\");"),
        ("a.js", "headers['X-Api-Key'] = `«<32 b62>»`"),
        (".npmrc", "//registry.internal/:_authToken=«<40 b62>»"),
        (".netrc", "machine h.internal login me password «<20 b62>»"),
        ("a.txt", "한글 password=«<16 b62>» 🙂"),
    ];
    for ((path, template), seed) in cases.into_iter().flat_map(|case| (0..40).map(move |seed| (case, seed))) {
        let marked = expand(template, seed);
        let (secret, text) = (marked.split(['«', '»']).nth(1).unwrap(), marked.replace(['«', '»'], ""));
        assert_eq!(scan(path, &text).iter().map(|found| found.2).collect::<Vec<_>>(), [secret], "{text}");
    }
}

#[test]
fn look_alikes_are_not_reported() {
    let cases = [
        ("a.js", "tokenizationId: '<32 hex>'"),
        ("a.txt", "<200 b64>+AKIA<16 b32>/<200 b64>"),
        ("a.txt", "<76 b64>\nAIza<35 b62>+<36 b64>\n<76 b64>"),
        ("a.py", "has_password = password\n'<20 b62>'"),
        ("a.py", "password = read_password2()"),
        ("a.py", "connect(password=password1, token=settings.token2)"),
        ("a.ts", "interface Login { password: string; apiKey: ApiKeyV2 }"),
        ("a.yaml", "password: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  <64 digits>"),
        ("a.yaml", "secretName: tls-cert-2024\npasswordFile: /run/secrets/db1"),
        ("a.tf", "password = var.db_password2"),
        ("a.json", r#"{"password": "Contraseña", "token": "Jeton d'accès", "secret": ""}"#),
        ("a.py", "# connect(password='tiger')"),
        ("a.txt", "AKIAIOSFODNN7EXAMPLE"),
        ("a.txt", "commit <40 hex> by AKIA-team"),
    ];
    for ((path, template), seed) in cases.into_iter().flat_map(|case| (0..20).map(move |seed| (case, seed))) {
        assert_eq!(scan(path, &expand(template, seed)), [], "{template}");
    }
}

#[test]
fn checksums_pairs_and_places_set_the_confidence() {
    let body = expand("<30 b62>", 1);
    let (digits, sum) =
        (b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz", crc32fast::hash(body.as_bytes()));
    let check: String = (0..6).rev().map(|place| char::from(digits[(sum / 62_u32.pow(place) % 62) as usize])).collect();
    let actions =
        |path, template: &str| scan(path, &expand(template, 1)).iter().map(|found| found.1).collect::<Vec<_>>();

    assert_eq!(actions("a", &format!("ghp_{body}{check}")), [Action::Block]);
    assert_eq!(actions("a", &format!("ghp_{body}AbCd12")), [Action::Warn]);
    assert_eq!(actions("a", "AKIA<16 b32> <40 b64>"), [Action::Block; 2]);
    assert_eq!(actions("a", "<40 b64>"), []);
    assert_eq!(actions("a.py", "password = 'sunshine'"), [Action::Warn]);
    assert_eq!(actions("a.py", "api_key = '<32 hex>'"), [Action::Block]);
    assert_eq!(actions("tests/a.py", "api_key = '<32 hex>'"), [Action::Warn]);
    assert_eq!(actions("tests/a.py", &key(1)), [Action::Block]);
}

#[test]
fn an_encoded_secret_is_reported_where_it_stands() {
    let key = key(1);
    let base64 = |text: &str| BASE64_STANDARD.encode(text);
    let wrapped = base64(&format!("config = {key}"))
        .as_bytes()
        .chunks(64)
        .map(|line| str::from_utf8(line).unwrap())
        .collect::<Vec<_>>()
        .join("\n  ");
    let percent: String = key.bytes().map(|byte| format!("%{byte:02X}")).collect();
    for hidden in [
        base64(&key),
        base64(&base64(&key)),
        wrapped,
        percent.clone(),
        base64(&percent),
        key.replace('-', "\\u002d"),
        key.replace('k', "\\x6b"),
    ] {
        assert_eq!(
            scan("a.txt", &format!("é data: \"{hidden}\" end")),
            [("anthropic-api-key", Action::Block, &hidden[..])]
        );
    }
    assert_eq!(scan("a.txt", &(0..4).fold(key, |text, _| base64(&text))), [], "the depth is bounded");
}

#[test]
fn no_part_of_a_password_is_shown() {
    let (head, tail) = (expand("<12 b62>", 1), expand("<12 b62>", 2));
    for line in [format!("DB_PASSWORD={head};{tail}"), format!("password = '{head}' + '{tail}'")] {
        Sandbox::new().pipe("check -", line).exits(1).hides(&head).hides(&tail);
    }
}

#[test]
fn a_checksum_in_a_lockfile_is_no_secret() {
    Sandbox::new().write("Podfile.lock", expand("FirebaseAuth: <40 hex>\n", 1)).run("check").exits(0);
}
