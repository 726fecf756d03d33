//! A contract in TypeScript, read as data and never executed: only literals and constants have a value.

use std::collections::HashMap;

use tree_sitter::{Node as Syntax, Parser};

use super::{Entry, MAX_DEPTH, Node, Place, Problem, Repetition, Value, too_deep};

const DEFINE: &str = "defineContract";

struct Module<'a> {
    start: &'a Place,
    text: &'a str,
    /// What the module calls `defineContract`.
    define: &'a str,
    constants: HashMap<&'a str, Node>,
    repetition: Repetition,
}

pub(super) fn parse(start: &Place, text: &str) -> Result<Node, Problem> {
    let mut parser = Parser::new();
    let tree = parser
        .set_language(&tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into())
        .ok();
    let tree = tree
        .and_then(|()| parser.parse(text, None))
        .ok_or_else(|| start.problem("cannot parse TypeScript"))?;
    let mut module = Module {
        start,
        text,
        define: DEFINE,
        constants: HashMap::new(),
        repetition: Repetition::default(),
    };
    if tree.root_node().has_error() {
        let place = module.place(first_error(tree.root_node()));
        return Err(place
            .problem("invalid TypeScript")
            .hint("look for a missing comma, quote or bracket"));
    }
    let mut exported = None;
    for statement in parts(tree.root_node()) {
        exported = module.statement(statement)?.or(exported);
    }
    exported.ok_or_else(|| {
        start
            .problem("the module has no default export")
            .hint("end it with `export default defineContract({...})`")
    })
}

fn first_error(mut syntax: Syntax<'_>) -> Syntax<'_> {
    while let Some(child) = syntax.children(&mut syntax.walk()).find(Syntax::has_error) {
        syntax = child;
    }
    syntax
}

/// The children that mean something: no punctuation and no comments.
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

    fn refuse(&self, syntax: Syntax<'_>) -> Problem {
        let code: String = self
            .source(syntax)
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(60)
            .collect();
        self.place(syntax)
            .problem(format!("`{code}` is neither a literal nor a constant, and a contract is never executed"))
            .hint("write the value out; for one that comes from outside, use a variable such as \"$ALICE_EMAIL\"")
    }

    fn field<'t>(&self, syntax: Syntax<'t>, name: &str) -> Result<Syntax<'t>, Problem> {
        syntax
            .child_by_field_name(name)
            .ok_or_else(|| self.refuse(syntax))
    }

    /// Gives the value of a default export.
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
                    let name = Some(self.field(declarator, "name")?)
                        .filter(|name| name.kind() == "identifier");
                    let name = self.source(name.ok_or_else(|| self.refuse(declarator))?);
                    let value = self.value(self.field(declarator, "value")?, 0)?;
                    self.constants.insert(name, value);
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
        let packages = ["@aarwitz/tapp", "runtapp", "tapp-mcp", "retap"];
        if !from
            .strip_suffix("/contracts")
            .is_some_and(|package| packages.contains(&package))
        {
            let problem = self
                .place(statement)
                .problem(format!("a contract cannot import {from:?}"));
            return Err(problem.hint("copy what it needs into this file as constants"));
        }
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
        let (place, source) = (self.place(syntax), self.source(syntax));
        if depth > MAX_DEPTH {
            return Err(too_deep(&place));
        }
        match (syntax.kind(), parts(syntax).as_slice()) {
            ("true" | "false", _) => Ok(Node::bare(&place, source)),
            ("null" | "undefined", _) => Ok(Node::bare(&place, "")),
            ("number", _) => Ok(Node::bare(
                &place,
                &number(source).ok_or_else(|| self.refuse(syntax))?,
            )),
            ("unary_expression", [operand])
                if source.starts_with('-') && operand.kind() == "number" =>
            {
                Ok(Node::bare(
                    &place,
                    &format!(
                        "-{}",
                        number(self.source(*operand)).ok_or_else(|| self.refuse(syntax))?
                    ),
                ))
            }
            ("string" | "template_string", pieces) => {
                Ok(Node::text(&place, &self.string(pieces, depth)?))
            }
            ("binary_expression", &[left, right])
                if self.field(syntax, "operator")?.kind() == "+" =>
            {
                match (
                    self.value(left, depth + 1)?.value,
                    self.value(right, depth + 1)?.value,
                ) {
                    (
                        Value::Scalar {
                            text: left,
                            bare: false,
                        },
                        Value::Scalar { text: right, .. },
                    ) => Ok(Node::text(&place, &format!("{left}{right}"))),
                    _ => Err(self.refuse(syntax)),
                }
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
        Ok(Node {
            place: place.clone(),
            value: Value::List(list.into()),
        })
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
        // As in JavaScript, the last of a key wins, which is how a spread is overridden.
        let mut seen = std::collections::HashSet::new();
        entries.reverse();
        entries.retain(|entry| seen.insert(entry.key.clone()));
        entries.reverse();
        Ok(Node::map(place, entries))
    }

    fn spread(&mut self, syntax: Syntax<'_>, depth: usize) -> Result<Option<Node>, Problem> {
        let inner = (syntax.kind() == "spread_element")
            .then(|| parts(syntax).pop())
            .flatten();
        inner.map(|inner| self.value(inner, depth + 1)).transpose()
    }

    /// The text of the one expression in `[...]` or `${...}`.
    fn scalar_inside(&mut self, syntax: Syntax<'_>, depth: usize) -> Result<String, Problem> {
        let value = self.value(
            parts(syntax).pop().ok_or_else(|| self.refuse(syntax))?,
            depth + 1,
        )?;
        value
            .as_text()
            .map(str::to_owned)
            .ok_or_else(|| self.refuse(syntax))
    }

    /// Built in UTF-16, as JavaScript does, so that two escapes can make one character.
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
            let beyond_one_unit =
                || Some(char::from_u32(code)?.to_string().encode_utf16().collect());
            return u16::try_from(code)
                .ok()
                .map(|unit| vec![unit])
                .or_else(beyond_one_unit);
        }
        itself => itself,
    };
    Some(text.encode_utf16().collect())
}

fn number(literal: &str) -> Option<String> {
    let literal = literal.replace('_', "").to_ascii_lowercase();
    let radix = [("0x", 16), ("0o", 8), ("0b", 2)]
        .into_iter()
        .find(|(prefix, _)| literal.starts_with(prefix));
    match radix {
        Some((prefix, radix)) => u64::from_str_radix(&literal[prefix.len()..], radix)
            .ok()
            .map(|it| it.to_string()),
        None => literal.parse::<f64>().ok().map(|number| number.to_string()),
    }
}
