use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tiktoken_rs::o200k_base_singleton;
use xxhash_rust::xxh3::xxh3_64;

use super::scripts::{Members, SCRIPTS};
use super::*;

fn o200k(text: &str) -> usize {
    o200k_base_singleton().encode_ordinary(text).len()
}

fn assert_close(samples: &[(&str, impl AsRef<str>)]) {
    let wrong: Vec<_> = (samples.iter())
        .map(|(kind, text)| (kind, text.as_ref()))
        .map(|(kind, text)| (kind, Estimate.count(text) as f64 / o200k(text) as f64))
        .filter(|(_, ratio)| !(0.85..=1.35).contains(ratio))
        .collect();
    assert!(wrong.is_empty(), "{wrong:.2?}");
}

/// 400 pieces, each made from a well-mixed number.
fn scattered(piece: impl Fn(u64) -> String) -> String {
    (0..400_u64).map(|index| piece(xxh3_64(&index.to_le_bytes()))).collect()
}

fn characters(first: char, count: u64) -> String {
    scattered(|n| char::from_u32(u32::from(first) + (n % count) as u32).into_iter().collect())
}

#[test]
#[rustfmt::skip]
fn prose_reads_close_in_every_script() {
    assert_close(&[
        ("English", "The build failed again last night, so I went through the logs and found that the cache had filled the disk. Could you look at it before we try once more?"),
        ("German", "Der Build ist gestern Nacht wieder fehlgeschlagen. Ich habe die Protokolle gelesen und festgestellt, dass der Zwischenspeicher die Festplatte gefüllt hat."),
        ("French", "La compilation a encore échoué cette nuit. J'ai parcouru les journaux et constaté que le cache avait rempli le disque. Peux-tu regarder avant demain ?"),
        ("Polish", "Kompilacja znowu nie powiodła się w nocy. Przejrzałem dzienniki i okazało się, że pamięć podręczna zapełniła cały dysk. Czy możesz to sprawdzić?"),
        ("Russian", "Ночью сборка снова завершилась с ошибкой. Я просмотрел журналы и обнаружил, что кэш заполнил весь диск. Посмотри, пожалуйста, прежде чем мы попробуем ещё раз."),
        ("Greek", "Η μεταγλώττιση απέτυχε ξανά χθες το βράδυ. Διάβασα τα αρχεία καταγραφής και είδα ότι ο δίσκος είχε γεμίσει."),
        ("Hebrew", "הבנייה נכשלה שוב אתמול בלילה. עברתי על היומנים וגיליתי שהמטמון מילא את כל הדיסק. אפשר לבדוק את זה לפני שננסה שוב?"),
        ("Arabic", "فشل البناء مرة أخرى الليلة الماضية. راجعت السجلات ووجدت أن الذاكرة المؤقتة ملأت القرص بالكامل. هل يمكنك التحقق من ذلك؟"),
        ("Hindi", "कल रात बिल्ड फिर से विफल हो गया। मैंने लॉग देखे और पाया कि कैश ने पूरी डिस्क भर दी थी। क्या आप दोबारा कोशिश करने से पहले इसे जाँच सकते हैं?"),
        ("Thai", "เมื่อคืนการสร้างโปรแกรมล้มเหลวอีกครั้ง ฉันตรวจดูบันทึกแล้วพบว่าแคชทำให้ดิสก์เต็ม ช่วยตรวจสอบก่อนที่เราจะลองใหม่ได้ไหม"),
        ("simplified", "昨天晚上构建又失败了。我查看了日志，发现缓存已经占满了整个磁盘。在我们重新尝试之前，你能先检查一下这个问题吗？"),
        ("traditional", "昨天晚上建置又失敗了。我查看了記錄檔，發現快取已經佔滿整個磁碟。在我們重新嘗試之前，你能先檢查一下這個問題嗎？"),
        ("Japanese", "昨夜またビルドが失敗しました。ログを調べたところ、キャッシュでディスクがいっぱいになっていました。もう一度試す前に確認してもらえますか。"),
        ("Korean", "어젯밤에 빌드가 또 실패했습니다. 로그를 살펴보니 캐시 때문에 디스크가 가득 차 있었습니다. 다시 시도하기 전에 확인해 주시겠어요?"),
    ]);
}

#[test]
#[rustfmt::skip]
fn code_and_data_read_close() {
    assert_close(&[
        ("Rust", include_str!("tables.rs").into()),
        ("Rust with tabs and CRLF", include_str!("mod.rs").replace("    ", "\t").replace('\n', "\r\n")),
        ("Python", "def load(path: str) -> list[dict]:\n    with open(path) as file:\n        rows = [json.loads(line) for line in file]\n    return sorted(rows, key=lambda row: row[\"time\"])\n".into()),
        ("TypeScript", "export async function fetchUser(id: string): Promise<User> {\n  const reply = await fetch(`/users/${id}`);\n  if (!reply.ok) throw new Error(reply.statusText);\n  return reply.json();\n}\n".into()),
        ("binary", scattered(|n| String::from_utf8_lossy(&n.to_le_bytes()).into_owned())),
        ("words in another encoding", scattered(|n| "\u{fffd}".repeat(2 + n as usize % 10) + " ")),
        ("JSON", scattered(|n| format!(r#"{{"id":{},"name":"item","tags":["new"],"ready":true}},"#, n % 9_999))),
        ("log", scattered(|n| format!("12:{:02}:07 INFO request {:08x} took {}ms\n", n % 60, n >> 32, n % 900))),
        ("padded table", scattered(|n| format!("{:<40}{:>24}\n", "total", n % 500))),
    ]);
}

#[test]
fn dense_text_reads_close() {
    const BASE64: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let base64 = |n: u64| n.to_le_bytes().map(|byte| char::from(BASE64[usize::from(byte % 64)]));
    assert_close(&[
        ("hex", scattered(|n| format!("{n:016x}"))),
        ("spaced hex", scattered(|n| format!("{:02X} ", n % 256))),
        ("base64", scattered(|n| String::from_iter(base64(n)))),
        ("digits", scattered(|n| n.to_string())),
        ("CSV", scattered(|n| format!("{},{}.{:02}\n", n % 100_000, n % 777, n >> 58))),
        ("letters", characters('a', 26)),
        ("emoji", characters('\u{1F400}', 0x250)),
        ("rare Han", characters('\u{4E00}', 20_000)),
        ("Han extension A", characters('\u{3400}', 6_000)),
        ("Han extension B", characters('\u{20000}', 40_000)),
        ("spaces", " ".repeat(5_000)),
        ("blank lines", "\r\n".repeat(1_000)),
    ]);
}

#[test]
fn the_listed_han_are_exactly_those_of_one_token() {
    let listed = [han::IN_WORDS, han::ALONE].concat();
    for c in '\u{4E00}'..='\u{9FFF}' {
        assert_eq!(listed.contains(c), o200k(&c.to_string()) == 1, "{c}");
    }
}

#[test]
fn only_empty_text_is_free() {
    assert_eq!(Estimate.count(""), 0);
    assert!(('\0'..=char::MAX).all(|c| Estimate.count(c.encode_utf8(&mut [0; 4])) >= 1));
}

/// A character's symbol, read straight from the rules.
fn plain_symbol(c: char) -> usize {
    let script = SCRIPTS.iter().rposition(|script| match script.members {
        Members::Ranges(ranges) => ranges.iter().any(|&(a, b)| (a..=b).contains(&c.into())),
        Members::Listed(listed) => listed.contains(c),
    });
    script.map_or(c as usize, |position| 128 + position)
}

const MIXED_TEXT: &str = r"([ -~\n]{0,150}|[а-я一-龥😀-🙏 ]{0,40}|\PC{0,20}){0,4}";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn blocks_add_up_to_the_sum_over_characters(text in MIXED_TEXT) {
        let symbols: Vec<usize> = "\n".chars().chain(text.chars()).map(plain_symbol).collect();
        let sum: Tokens = symbols.windows(2).map(|two| Tokens::from(COSTS[two[1]][two[0]])).sum();
        prop_assert_eq!(Estimate.count(&text), sum.div_ceil(100));
    }

    #[test]
    fn a_text_never_reads_lower_than_its_prefix(text in MIXED_TEXT) {
        let counts = text.char_indices().map(|(end, _)| Estimate.count(&text[..end]));
        prop_assert!(counts.chain([Estimate.count(&text)]).is_sorted());
    }
}
