//! Word lists, and ways to draw from them.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use rand::prelude::*;
use rand::rngs::ChaCha8Rng;

type Words = LazyLock<Vec<&'static str>>;

macro_rules! words {
    ($name:ident = $text:literal) => {
        pub(super) static $name: Words = LazyLock::new(|| $text.split_whitespace().collect());
    };
}

words!(
    NOUNS = "account answer batch branch buffer build cache change client column config cursor
    day draft entry error event field file folder handler header index invoice item job key layer
    limit line list lock map message model module name node note order owner page parser patch path
    plan queue record release report request result route row rule schema server session shard
    socket state step stream table task team test thread timer user value version week worker"
);
words!(
    VERBS = "add build call check clear close copy drop fetch find fix flush hold join keep load
    mark merge move open parse read reject render reset run save scan send skip sort split start
    stop store sync track trim update write"
);
words!(
    ADJECTIVES = "bad broken busy clean cold early empty extra failing first full hidden idle large
    last late local long main missing new next odd old other pending raw remote same second shared
    short slow small stale unused whole wrong"
);
words!(
    LONG_WORDS = "acknowledgement administration approximately architectural authentication
    characterization circumstances classification collaboration compatibility comprehensive
    configuration consideration contemporary contributions demonstration documentation
    effectiveness entertainment establishment experimental functionality identification
    independently infrastructure initialization institutional international interpretation
    investigation manufacturing neighborhood opportunities participation particularly
    pharmaceutical professionals qualifications relationships representatives significantly
    simultaneously specifications sustainability telecommunications transformation
    transportation understanding unfortunately vulnerabilities"
);
words!(
    CLASS_PARTS = "Abstract Application Authentication Configuration Connection Controller Default
    Dispatcher Exception Executor Factory Handler Interceptor Invocation Listener Processor
    Repository Resolver Transaction"
);
words!(
    PACKAGES =
        "org.springframework.transaction.interceptor org.springframework.security.authentication
    org.springframework.beans.factory.annotation androidx.constraintlayout.widget
    androidx.appcompat.widget java.util.concurrent org.hibernate.validator.internal"
);
words!(
    CONTROL_TOKENS = "<|endoftext|> <|im_start|> <|im_end|> <|endofprompt|> <|fim_prefix|>
    <|fim_suffix|> <|eot_id|> <|start_header_id|> <start_of_turn> [INST] [/INST] </s>"
);
words!(DETERMINERS = "the the the the our that this each every its your one");
words!(MODALS = "will can may must should might won't can't doesn't didn't could would");
words!(PREPOSITIONS = "in of for on at to from with by after before under");
words!(CONJUNCTIONS = "and but so because while if when unless although until");
words!(LEVELS = "INFO INFO INFO INFO DEBUG DEBUG WARN ERROR");

words!(
    CHINESE_NOUNS = "系统 用户 文件 数据 模型 请求 服务器 窗口 消息 结果 问题 方法 时间 项目 代码
    测试 日志 缓存 网络 配置 版本 团队 计划 文档 接口 任务 内容 历史 工具 客户 会议 报告 城市 学校
    老师 朋友 天气 市场 价格 订单 仓库 线程 队列 摘要 边界 权限 脚本 磁盘 预算 风险"
);
words!(
    CHINESE_VERBS =
        "检查 保存 读取 删除 发送 处理 修改 记录 比较 压缩 恢复 等待 讨论 解释 发现 影响
    支持 提供 选择 完成 整理 合并 拒绝 确认 估算 截断 导出 覆盖 跳过 依赖"
);
words!(
    CHINESE_ADVERBS =
        "已经 正在 可以 需要 应该 没有 不会 仍然 总是 马上 偶尔 必须 也许会 很少 先 再"
);
words!(CHINESE_ADJECTIVES = "新 旧 重要 完整 临时 主要 简单 复杂 最近 原来 多余 较长 剩下 错误");
words!(CHINESE_OPENERS = "但是 因此 如果 然后 同时 另外 虽然 所以 今天 昨晚 通常 最后");

words!(
    JOINED_EMOJI = "👩‍💻 👨‍🔧 🧑‍🚀 👩🏽‍🔬 👨‍👩‍👧‍👦 👩‍👦 🏳️‍🌈 🏴‍☠️ ❤️‍🔥 😶‍🌫️ 🐻‍❄️ 🤷‍♂️ 🏃🏿‍♀️ 👍🏼 👋🏾 🙏🏻 🇯🇵 🇧🇷 🇰🇪 🇳🇴 ❤️ ☀️ ✅ ⚠️ ✨ 1️⃣"
);

pub(super) fn any<'a>(rng: &mut ChaCha8Rng, words: &[&'a str]) -> &'a str {
    words.choose(rng).expect("no list is empty")
}

/// Some number of parts, within `count`, with `separator` between them.
pub(super) fn several(
    rng: &mut ChaCha8Rng,
    count: RangeInclusive<u32>,
    separator: &str,
    mut part: impl FnMut(&mut ChaCha8Rng) -> String,
) -> String {
    (0..rng.random_range(count)).map(|_| part(rng)).collect::<Vec<_>>().join(separator)
}

/// For ASCII only.
pub(super) fn capitalised(text: &str) -> String {
    text[..1].to_ascii_uppercase() + &text[1..]
}
