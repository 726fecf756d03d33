//! Parses a contract in TypeScript. The file is read as data and never executed, so only literals
//! and constants have a value.

use std::collections::{HashMap, HashSet};

use tree_sitter::{Node as Syntax, Parser, Tree};

use super::{Entry, MAX_DEPTH, Node, Place, Problem, RepetitionLimit, Value, too_deep};

const DEFINE: &str = "defineContract";
/// The packages whose `/contracts` module a contract may import.
const PACKAGES: [&str; 4] = ["@aarwitz/tapp", "runtapp", "tapp-mcp", "retap"];

struct Module<'a> {
    start: &'a Place,
    text: &'a str,
    /// The name under which the module imports `defineContract`.
    define: &'a str,
    constants: HashMap<&'a str, Node>,
    repetition: RepetitionLimit,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let tree = syntax_tree(text).ok_or_else(|| start.problem("cannot parse TypeScript"))?;
    let mut module = Module {
        start,
        text,
        define: DEFINE,
        constants: HashMap::new(),
        repetition: RepetitionLimit::default(),
    };
    if tree.root_node().has_error() {
        let place = module.place(first_error(tree.root_node()));
        return Err(place
            .problem("invalid TypeScript")
            .hint("look for a missing comma, quote or bracket"));
    }
    let mut exported = None;
    for statement in parts(tree.root_node()) {
        if let Some(value) = module.statement(statement)? {
            exported = Some(value);
        }
    }
    exported.ok_or_else(|| {
        start
            .problem("the module has no default export")
            .hint("end it with `export default defineContract({...})`")
    })
}

/// What the script of an `evaluate` step is.
pub(crate) enum ScriptForm {
    Expression,
    Function,
    Statements,
}

pub(crate) fn form_of(script: &str) -> ScriptForm {
    let tree = syntax_tree(&format!("({script}\n)")).filter(|tree| !tree.root_node().has_error());
    // The program holds a statement, which holds the parentheses, which hold the script.
    let root = tree.as_ref().map(Tree::root_node);
    let inner = root.and_then(|root| root.named_child(0)?.named_child(0)?.named_child(0));
    match inner.map(|inner| inner.kind()) {
        None => ScriptForm::Statements,
        Some("arrow_function" | "function_expression") => ScriptForm::Function,
        Some(_) => ScriptForm::Expression,
    }
}

fn syntax_tree(text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    let language = tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into();
    parser.set_language(&language).ok()?;
    parser.parse(text, None)
}

fn first_error(mut syntax: Syntax<'_>) -> Syntax<'_> {
    while let Some(child) = syntax.children(&mut syntax.walk()).find(Syntax::has_error) {
        syntax = child;
    }
    syntax
}

/// Returns the children of a syntax node, without punctuation and comments.
fn parts(syntax: Syntax<'_>) -> Vec<Syntax<'_>> {
    syntax
        .named_children(&mut syntax.walk())
        .filter(|child| !child.is_extra())
        .collect()
}

impl<'a> Module<'a> {
    fn place(&self, syntax: Syntax<'_>) -> Place {
        self.start.at(syntax.start_position().row + 1)
    }

    fn source(&self, syntax: Syntax<'_>) -> &'a str {
        self.text.get(syntax.byte_range()).unwrap_or_default()
    }

    /// Returns the problem for code that would have to be executed.
    fn refuse(&self, syntax: Syntax<'_>) -> Problem {
        let first_line = self.source(syntax).lines().next().unwrap_or_default();
        let code: String = first_line.chars().take(60).collect();
        self.place(syntax)
            .problem(format!("`{code}` is neither a literal nor a constant, and a contract is never executed"))
            .hint("write the value out; for one that comes from outside, use a variable such as \"$ALICE_EMAIL\"")
    }

    fn field<'t>(&self, syntax: Syntax<'t>, name: &str) -> Result<Syntax<'t>, Problem> {
        syntax
            .child_by_field_name(name)
            .ok_or_else(|| self.refuse(syntax))
    }

    /// Evaluates a top-level statement. Returns its value if it is the default export.
    fn statement(&mut self, statement: Syntax<'_>) -> Result<Option<Node>, Problem> {
        match statement.kind() {
            "hash_bang_line"
            | "empty_statement"
            | "type_alias_declaration"
            | "interface_declaration" => {}
            "import_statement" => self.import(statement)?,
            "export_statement" => {
                return match statement.child_by_field_name("value") {
                    Some(value) => self.value(value, 0).map(Some),
                    None => self.statement(self.field(statement, "declaration")?),
                };
            }
            "lexical_declaration" if self.source(statement).starts_with("const") => {
                for declarator in parts(statement) {
                    let name = self.field(declarator, "name")?;
                    if name.kind() != "identifier" {
                        return Err(self.refuse(declarator));
                    }
                    let value = self.value(self.field(declarator, "value")?, 0)?;
                    self.constants.insert(self.source(name), value);
                }
            }
            _ => return Err(self.refuse(statement)),
        }
        Ok(None)
    }

    fn import(&mut self, statement: Syntax<'_>) -> Result<(), Problem> {
        if statement.child(1).is_some_and(|word| word.kind() == "type") {
            return Ok(());
        }
        let from = self
            .source(self.field(statement, "source")?)
            .trim_matches(['"', '\'']);
        let package = from.strip_suffix("/contracts");
        if !package.is_some_and(|package| PACKAGES.contains(&package)) {
            let problem = self
                .place(statement)
                .problem(format!("a contract cannot import {from:?}"));
            return Err(problem.hint("copy what it needs into this file as constants"));
        }
        // The specifiers lie three levels down: in the import clause, and there in the braces.
        for specifier in parts(statement).into_iter().flat_map(parts).flat_map(parts) {
            let named = |field| {
                specifier
                    .child_by_field_name(field)
                    .map(|name| self.source(name))
            };
            if let (Some(DEFINE), Some(alias)) = (named("name"), named("alias")) {
                self.define = alias;
            }
        }
        Ok(())
    }

    fn value(&mut self, syntax: Syntax<'_>, depth: usize) -> Result<Node, Problem> {
        let place = self.place(syntax);
        let source = self.source(syntax);
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        match (syntax.kind(), parts(syntax).as_slice()) {
            ("true" | "false", _) => Ok(Node::bare(&place, source)),
            ("null" | "undefined", _) => Ok(Node::bare(&place, "")),
            ("number", _) => {
                let number = number(source).ok_or_else(|| self.refuse(syntax))?;
                Ok(Node::bare(&place, &number))
            }
            ("unary_expression", &[operand])
                if source.starts_with('-') && operand.kind() == "number" =>
            {
                let number = number(self.source(operand)).ok_or_else(|| self.refuse(syntax))?;
                Ok(Node::bare(&place, &format!("-{number}")))
            }
            ("string" | "template_string", pieces) => {
                Ok(Node::text(&place, &self.string(pieces, depth)?))
            }
            ("binary_expression", &[left, right])
                if self.field(syntax, "operator")?.kind() == "+" =>
            {
                let left = self.value(left, depth + 1)?;
                let right = self.value(right, depth + 1)?;
                let text = concatenate(&left, &right).ok_or_else(|| self.refuse(syntax))?;
                Ok(Node::text(&place, &text))
            }
            (
                "parenthesized_expression" | "as_expression" | "satisfies_expression",
                [inner, ..],
            ) => self.value(*inner, depth + 1),
            ("identifier" | "shorthand_property_identifier", _) => self.constant(syntax, depth),
            ("member_expression", &[object, property]) => {
                let member = self
                    .value(object, depth + 1)?
                    .get(self.source(property))
                    .cloned();
                member.ok_or_else(|| self.refuse(syntax))
            }
            ("call_expression", [function, .., arguments])
                if self.source(*function) == self.define =>
            {
                let [contract] = parts(*arguments)[..] else {
                    return Err(self.refuse(syntax));
                };
                self.value(contract, depth + 1)
            }
            ("array", items) => self.list(&place, items, depth),
            ("object", members) => self.map(&place, members, depth),
            _ => Err(self.refuse(syntax)),
        }
    }

    fn constant(&mut self, name: Syntax<'_>, depth: usize) -> Result<Node, Problem> {
        let node = self
            .constants
            .get(self.source(name))
            .ok_or_else(|| self.refuse(name))?
            .clone();
        self.repetition.repeat(&node, &self.place(name), depth)
    }

    fn list(&mut self, place: &Place, items: &[Syntax<'_>], depth: usize) -> Result<Node, Problem> {
        let mut list = Vec::new();
        for &item in items {
            match self.spread(item, depth)? {
                Some(spread) => {
                    list.extend_from_slice(spread.as_list().ok_or_else(|| self.refuse(item))?)
                }
                None => list.push(self.value(item, depth + 1)?),
            }
        }
        Ok(Node::list(place, list))
    }

    fn map(
        &mut self,
        place: &Place,
        members: &[Syntax<'_>],
        depth: usize,
    ) -> Result<Node, Problem> {
        let mut entries = Vec::new();
        for &member in members {
            if let Some(spread) = self.spread(member, depth)? {
                entries.extend_from_slice(spread.entries().ok_or_else(|| self.refuse(member))?);
                continue;
            }
            let (key, value) = match member.kind() {
                "shorthand_property_identifier" => (member, member),
                _ => (self.field(member, "key")?, self.field(member, "value")?),
            };
            let key = match (key.kind(), parts(key)) {
                ("string", pieces) => self.string(&pieces, depth)?,
                ("computed_property_name", _) => self.scalar_inside(key, depth)?,
                _ => self.source(key).to_owned(),
            };
            entries.push(Entry {
                key: key.into(),
                place: self.place(member),
                node: self.value(value, depth + 1)?,
            });
        }
        // As in JavaScript, the last entry for a key wins, so that a key can override a spread.
        let mut seen = HashSet::new();
        entries.reverse();
        entries.retain(|entry| seen.insert(entry.key.clone()));
        entries.reverse();
        Ok(Node::map(place, entries))
    }

    /// Evaluates the operand of `...operand`. Returns `None` for any other syntax.
    fn spread(&mut self, syntax: Syntax<'_>, depth: usize) -> Result<Option<Node>, Problem> {
        if syntax.kind() != "spread_element" {
            return Ok(None);
        }
        let Some(operand) = parts(syntax).pop() else {
            return Ok(None);
        };
        self.value(operand, depth + 1).map(Some)
    }

    /// Evaluates the expression in `[...]` or `${...}` to text.
    fn scalar_inside(&mut self, syntax: Syntax<'_>, depth: usize) -> Result<String, Problem> {
        let expression = parts(syntax).pop().ok_or_else(|| self.refuse(syntax))?;
        let value = self.value(expression, depth + 1)?;
        let text = value.as_text().ok_or_else(|| self.refuse(syntax))?;
        Ok(text.to_owned())
    }

    /// Evaluates a string literal. It is built in UTF-16, as in JavaScript, so that two escapes can
    /// form one character.
    fn string(&mut self, pieces: &[Syntax<'_>], depth: usize) -> Result<String, Problem> {
        let mut units = Vec::new();
        for &piece in pieces {
            match piece.kind() {
                "escape_sequence" => {
                    units.extend(unescape(self.source(piece)).ok_or_else(|| self.refuse(piece))?)
                }
                "template_substitution" => {
                    units.extend(self.scalar_inside(piece, depth)?.encode_utf16())
                }
                _ => units.extend(self.source(piece).replace("\r\n", "\n").encode_utf16()),
            }
        }
        Ok(String::from_utf16_lossy(&units))
    }
}

/// Evaluates `left + right`, if `left` is a string and `right` is any scalar.
fn concatenate(left: &Node, right: &Node) -> Option<String> {
    let Value::Scalar { text, bare: false } = &left.value else {
        return None;
    };
    Some(format!("{text}{}", right.as_text()?))
}

/// Returns the UTF-16 code units of an escape sequence.
fn unescape(escape: &str) -> Option<Vec<u16>> {
    let escaped = escape.strip_prefix('\\')?;
    let text = match escaped {
        "n" => "\n",
        "r" => "\r",
        "t" => "\t",
        "b" => "\u{8}",
        "f" => "\u{c}",
        "v" => "\u{b}",
        "0" => "\0",
        "\n" | "\r\n" | "\r" => "",
        _ if escaped.starts_with(['u', 'x']) => {
            let code = u32::from_str_radix(escaped[1..].trim_matches(['{', '}']), 16).ok()?;
            // One unit may be half of a surrogate pair, which is not a valid `char`.
            if let Ok(unit) = u16::try_from(code) {
                return Some(vec![unit]);
            }
            return Some(char::from_u32(code)?.to_string().encode_utf16().collect());
        }
        itself => itself,
    };
    Some(text.encode_utf16().collect())
}

/// Converts a number literal to decimal notation.
fn number(literal: &str) -> Option<String> {
    let literal = literal.replace('_', "").to_ascii_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = literal.strip_prefix(prefix) {
            let number = u64::from_str_radix(digits, radix).ok()?;
            return Some(number.to_string());
        }
    }
    let number: f64 = literal.parse().ok()?;
    Some(number.to_string())
}

#[cfg(test)]
mod tests {
    use super::{number, unescape};

    #[test]
    fn number_literals_become_decimal() {
        assert_eq!(number("0xFF").as_deref(), Some("255"));
        assert_eq!(number("10_000").as_deref(), Some("10000"));
        assert_eq!(number("1e3").as_deref(), Some("1000"));
    }

    #[test]
    fn an_escape_may_give_half_a_surrogate_pair_or_a_whole_one() {
        assert_eq!(unescape(r"\uD83C"), Some(vec![0xd83c]));
        assert_eq!(unescape(r"\u{1F375}"), Some(vec![0xd83c, 0xdf75]));
    }
}
