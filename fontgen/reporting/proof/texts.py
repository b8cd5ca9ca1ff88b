"""Sample text for the proof: classical passages, and sentences written for this project."""

from collections.abc import Collection
from dataclasses import dataclass

from fontgen.charsets import get_script

_MIN_PASSAGE_LENGTH = 24
_MAX_FALLBACK_LENGTH = 180


@dataclass(frozen=True)
class Passage:
    language: str
    """A BCP 47 tag, which selects the browser's line-breaking rules."""
    text: str


# `|` separates clauses, so that a missing character removes only its clause.
_PASSAGES = {
    "zh-Hans": (  # Wang Xizhi, Preface to the Orchid Pavilion, 353
        "永和九年，|岁在癸丑，|暮春之初，|会于会稽山阴之兰亭，|修禊事也。|群贤毕至，|少长咸集。|"
        "此地有崇山峻岭，|茂林修竹；|又有清流激湍，|映带左右，|引以为流觞曲水，|列坐其次。|"
        "虽无丝竹管弦之盛，|一觞一咏，|亦足以畅叙幽情。|是日也，|天朗气清，|惠风和畅。|"
        "仰观宇宙之大，|俯察品类之盛，|所以游目骋怀，|足以极视听之娱，|信可乐也。"
    ),
    "zh": (
        "排字的人说：“好字体不抢话。”|翻到《字样》第 28 页（A4 纸，12 pt），|"
        "先看横竖是否匀称，|再看囊、罐、鬻这样的密字……|若 Latin 与汉字并排也不突兀，|就可以付印了！"
    ),
    "ja": (  # The Iroha, 11th century, followed by original sentences
        "いろはにほへと、|ちりぬるを。|わかよたれそ、|つねならむ。|うゐのおくやま、|けふこえて、|"
        "あさきゆめみし、|ゑひもせす。|あたらしいフォントで、|「コーヒー」と「ジャズ」の|"
        "ポスターをつくった。|春の朝、小さな文字を一行ずつ見くらべる。"
    ),
    "zh-Hant": (  # Li Bai, Preface to a Spring Night Banquet, 8th century
        "夫天地者，萬物之逆旅也；|光陰者，百代之過客也。|而浮生若夢，為歡幾何？|"
        "古人秉燭夜遊，良有以也。|況陽春召我以煙景，|大塊假我以文章。|會桃花之芳園，|序天倫之樂事。"
    ),
    "ko": (
        "좋은 글꼴은 읽는 사람을 멈춰 세우지 않는다. |획의 굵기가 고르고 속공간이 넉넉하면, |"
        "작은 크기에서도 글줄이 맑게 흐른다. |봄비가 그친 뒤 꽃잎 몇 장이 책 위에 앉았다. |"
        "닭, 삶, 값처럼 빽빽한 글자도 꼭 살펴보자."
    ),
    "en": (
        "A quick proof exposes every wobbly join, hazy curve and awkward gap. |"
        "Judge the black against the white, |then set 1,234 lines at 5, 6 or 7 points |"
        "(and 890 more in CAPITALS)."
    ),
    "ru": (
        "Хороший шрифт не мешает чтению: |буквы держат строку, |а каждый штрих занимает своё место."
    ),
}


def select_passages(chars: Collection[str]) -> list[Passage]:
    """Return sample texts that use only `chars`. The first is the proof's main text.

    Characters of scripts that no usable passage covers are sampled into a fallback passage.
    """
    passages = []
    for language, template in _PASSAGES.items():
        clauses = template.split("|")
        text = _join_supported_clauses(clauses, chars)
        if len(text) >= max(_MIN_PASSAGE_LENGTH, len("".join(clauses)) // 2):
            passages.append(Passage(language, text))
    covered_scripts = {
        get_script(char) for passage in passages for char in passage.text if char.isalnum()
    }
    visible_chars = sorted(char for char in chars if char.isprintable() and not char.isspace())
    fallback_chars = [
        char
        for char in visible_chars
        if char.isalpha() and get_script(char) not in {*covered_scripts, "other"}
    ]
    if len(fallback_chars) >= _MIN_PASSAGE_LENGTH or not passages:
        fallback_chars = fallback_chars or visible_chars
        stride = max(1, len(fallback_chars) // _MAX_FALLBACK_LENGTH)
        fallback = Passage("und", "".join(fallback_chars[::stride][:_MAX_FALLBACK_LENGTH]))
        # The fallback becomes the main text only if it represents at least half of the font.
        is_main_text = 2 * len(fallback_chars) >= len(visible_chars)
        passages.insert(0 if is_main_text else len(passages), fallback)
    return passages


def _join_supported_clauses(clauses: list[str], chars: Collection[str]) -> str:
    """Join the clauses whose letters and digits are all in `chars`."""
    text = "".join(
        clause for clause in clauses if all(char in chars for char in clause if char.isalnum())
    )
    # Spaces replace missing punctuation, as in a font that has only kana or hangul.
    return " ".join("".join(char if char in chars else " " for char in text).split())
