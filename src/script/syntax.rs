//! The grammar of a script: calls and assignments, each with its place in the text.

use super::Fault;
use std::ops::Range;

/// The parser recurses into brackets and exponents, so their depth is limited. No call needs more.
pub const MAX_NESTING: usize = 8;
/// The token that the grammar expects at that limit, by which [`parse`] recognises the case.
const TOO_DEEP: &str = "less nesting";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spanned<T> {
    pub span: Range<usize>,
    pub item: T,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Integer(i64),
    Text(String),
    Name(String),
    /// A list or a tuple.
    List(Vec<Spanned<Value>>),
    /// Operators of one precedence, from left to right. They are a list and no tree, so that a long sum
    /// needs no deep recursion.
    Arithmetic(Box<Spanned<Value>>, Vec<(Operator, Spanned<Value>)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
}

fn arithmetic(first: Spanned<Value>, rest: Vec<(Operator, Spanned<Value>)>) -> Spanned<Value> {
    let Some((_, last)) = rest.last() else { return first };
    Spanned {
        span: first.span.start..last.span.end,
        item: Value::Arithmetic(Box::new(first), rest),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub keyword: Option<Spanned<String>>,
    pub value: Spanned<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    /// The name, the arguments, and the span of the whole call.
    Call(Spanned<String>, Vec<Argument>, Range<usize>),
    Assignment(Spanned<String>, Spanned<Value>),
    Print(Spanned<Vec<Spanned<Value>>>),
}

const KEYWORDS: [&str; 24] = [
    "assert", "async", "break", "class", "continue", "def", "del", "elif", "else", "for", "from",
    "global", "if", "import", "lambda", "not", "pass", "print", "raise", "return", "try", "while",
    "with", "yield",
];

peg::parser! {
    grammar script() for str {
        rule comment() = "#" [^ '\n']*
        rule blank() = [' ' | '\t' | '\u{c}' | '\u{a0}'] / "\\\n"
        rule _ = quiet!{blank()*}
        // Inside brackets, a line may end anywhere.
        rule __ = quiet!{(blank() / comment() / "\n")*}
        rule only_if(holds: bool) = {? if holds { Ok(()) } else { Err("") } }
        rule space(enclosed: bool) = quiet!{only_if(enclosed) __ / _}
        rule end() = _ (quiet!{comment() / "\n" / ";" / ![_]} / expected!("the end of the line"))

        rule spanned<T>(inner: rule<T>) -> Spanned<T> = start:position!() item:inner() end:position!() { Spanned { span: start..end, item } }
        rule word() -> &'input str = $([letter if letter.is_alphabetic() || letter == '_'] [letter if letter.is_alphanumeric() || letter == '_']*)
        rule name() -> String = quiet!{word:word() {? if KEYWORDS.contains(&word) { Err("") } else { Ok(word.to_owned()) } }} / expected!("a name")

        // A number beyond 64 bits saturates, and is later refused as too large.
        rule digits(radix: u32) -> i64 = digits:$([digit if digit.is_digit(radix)]+) ++ "_" {
            i64::from_str_radix(&digits.concat(), radix).unwrap_or(i64::MAX)
        }
        rule integer() -> i64 = "0" ['x' | 'X'] size:digits(16) { size } / digits(10)
        rule quoted(mark: rule<()>) -> &'input str = mark() text:$((!mark() ("\\" [_] / [^ '\n']))*) mark() { text }
        rule long(mark: rule<()>) -> &'input str = mark() text:$((!mark() [_])*) mark() { text }
        rule text() -> &'input str = long(<"'''">) / long(<"\"\"\"">) / ['r' | 'u']? text:(quoted(<"'">) / quoted(<"\"">)) { text }
        rule commas<T>(item: rule<T>) -> Vec<T> = __ items:(item() ** (__ "," __)) (__ ",")? __ { items }
        rule room(depth: usize) = {? if depth < MAX_NESTING { Ok(()) } else { Err(TOO_DEEP) } }

        rule atom(depth: usize) -> Spanned<Value> = spanned(<
            quiet!{value:integer() { Value::Integer(value) } / text:text() { Value::Text(text.to_owned()) } / name:name() { Value::Name(name) }}
            / quiet!{"["} room(depth) items:commas(<value(depth + 1, true)>) "]" { Value::List(items) }
            / quiet!{"("} room(depth) __ items:(value(depth + 1, true) ** (__ "," __)) comma:(__ ",")? __ ")" {
                match <[_; 1]>::try_from(items) {
                    Ok([only]) if comma.is_none() => only.item,
                    Ok(only) => Value::List(only.into()),
                    Err(items) => Value::List(items),
                }
            }
            / expected!("a value")
        >)
        rule power(depth: usize, enclosed: bool) -> Spanned<Value>
            = base:atom(depth) exponent:(space(enclosed) quiet!{"**"} room(depth) space(enclosed) exponent:signed(depth + 1, enclosed) { (Operator::Power, exponent) })? {
                arithmetic(base, Vec::from_iter(exponent))
            }
        rule signed(depth: usize, enclosed: bool) -> Spanned<Value>
            = start:position!() signs:quiet!{(sign:['-' | '+'] space(enclosed) { sign })*} operand:power(depth, enclosed) {
                let is_negated = signs.iter().filter(|sign| **sign == '-').count() % 2 == 1;
                let zero = Spanned { span: start..start, item: Value::Integer(0) };
                if is_negated { arithmetic(zero, vec![(Operator::Subtract, operand)]) } else { operand }
            }
        rule chain(operand: rule<Spanned<Value>>, operator: rule<Operator>, enclosed: bool) -> Spanned<Value>
            = first:operand() rest:(space(enclosed) operator:quiet!{operator()} space(enclosed) next:operand() { (operator, next) })* { arithmetic(first, rest) }
        rule product(depth: usize, enclosed: bool) -> Spanned<Value>
            = chain(<signed(depth, enclosed)>, <"*" !"*" { Operator::Multiply } / "/" "/"? { Operator::Divide } / "%" { Operator::Remainder }>, enclosed)
        rule sum(depth: usize, enclosed: bool) -> Spanned<Value>
            = chain(<product(depth, enclosed)>, <"+" { Operator::Add } / "-" { Operator::Subtract }>, enclosed)
        rule value(depth: usize, enclosed: bool) -> Spanned<Value>
            = chain(<sum(depth, enclosed)>, <"<<" { Operator::ShiftLeft } / ">>" { Operator::ShiftRight }>, enclosed)
        rule argument() -> Argument = keyword:quiet!{(keyword:spanned(<name()>) __ "=" __ { keyword })?} value:value(0, true) { Argument { keyword, value } }

        rule line() -> Option<Line>
            = quiet!{"from" blank()+ "chill" blank()+ "import" _ "*" / text()} { None }
            // CHiLL runs on Python 2, where `print` needs no parentheses.
            / quiet!{&(word:word() only_if(word == "print"))} values:spanned(<"print" _ values:(
                "(" values:commas(<value(0, true)>) ")" &end() { values }
                / value(0, false) ** (_ "," _)
            ) { values }>) { Some(Line::Print(values)) }
            / name:spanned(<name()>) _ line:(
                "(" arguments:commas(<argument()>) ")" end:position!() { Line::Call(name.clone(), arguments, name.span.start..end) }
                / "=" _ value:value(0, false) { Line::Assignment(name.clone(), value) }
            ) { Some(line) }

        rule gap() = quiet!{(blank() / comment() / "\n" / ";")*}
        pub rule lines() -> Vec<Line> = gap() lines:(line:line() end() gap() { line })* quiet!{![_]} { lines.into_iter().flatten().collect() }
    }
}

pub fn parse(text: &str) -> Result<Vec<Line>, Fault> {
    script::lines(text).map_err(|error| {
        let at = error.location.offset;
        let (before, rest) = text.split_at(at);
        let word = rest
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .next()
            .unwrap_or_default();
        let span = at..at + word.len().max(rest.chars().next().map_or(0, char::len_utf8));
        let expects = |token: &str| error.expected.tokens().any(|expected| expected == token);
        let unclosed = expects("\")\"") || expects("\"]\"");
        let message = match python_construct(before, word, rest, expects("a value")) {
            _ if expects(TOO_DEEP) => format!("values are nested more than {MAX_NESTING} deep"),
            _ if rest.starts_with(['\'', '"']) && expects("a value") => {
                "this string has no closing quote".to_owned()
            }
            _ if rest.starts_with(['‘', '’', '“', '”']) => {
                "this is a typographic quote; write ' or \"".to_owned()
            }
            _ if unclosed && rest.is_empty() => {
                return Fault::new(last_opening(text), "this bracket is never closed");
            }
            _ if unclosed
                && !expects("a value")
                && before.trim_end_matches([' ', '\t']).ends_with('\n') =>
            {
                return Fault::new(
                    last_opening(before),
                    "this bracket is not closed, or a comma is missing after the line",
                );
            }
            Some(construct) => format!(
                "{construct} is not supported: a script has only calls, and assignments of integers"
            ),
            None => format!("expected {}", error.expected.to_string().replace('"', "`")),
        };
        Fault::new(span, message)
    })
}

fn last_opening(text: &str) -> Range<usize> {
    text.rfind('(').or(text.rfind('[')).map_or(0..0, |at| at..at + 1)
}

/// CHiLL's scripts are Python programs. This names the Python construct at which the grammar has
/// stopped, so that the message can say what is not supported.
fn python_construct(before: &str, word: &str, rest: &str, at_value: bool) -> Option<String> {
    let after_digit = before.ends_with(|letter: char| letter.is_ascii_digit());
    let name = match rest.chars().next()? {
        _ if KEYWORDS.contains(&word) => return Some(format!("Python's `{word}`")),
        '.' if after_digit || at_value => "a floating-point number",
        '.' => "an attribute",
        '+' | '-' | '*' | '/' | '%' if rest[1..].starts_with('=') => "an augmented assignment",
        '&' | '|' | '^' | '~' => "a bitwise operator",
        '<' | '>' | '!' => "a comparison outside quotes",
        '{' => "a dictionary or a set",
        '(' => "a call as a value",
        '[' if !at_value => "a subscript",
        '\'' | '"' if before.ends_with('f') => "an f-string",
        ':' => "CHiLL's older `name: value` syntax",
        '@' => "a decorator",
        _ => return None,
    };
    Some(name.to_owned())
}
