//! Deserializes a node into a Rust type. The type decides how a scalar is read, and every error has
//! a line number.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::slice;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

use super::{Entry, Node, Problem, Value, closest};

/// A key that the type neither has nor forbids.
pub struct UnknownKey {
    pub name: String,
    pub problem: Problem,
    pub is_misspelt: bool,
}

impl Node {
    /// Deserializes the node. An unknown key is an error.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let (value, unknown_keys) = self.read_leniently()?;
        match unknown_keys.into_iter().next() {
            Some(key) => Err(key.problem),
            None => Ok(value),
        }
    }

    /// Deserializes the node, and returns its unknown keys beside the value.
    pub fn read_leniently<T: DeserializeOwned>(&self) -> Result<(T, Vec<UnknownKey>), Problem> {
        let unknown_keys = RefCell::default();
        let reader = Reader {
            node: self,
            key: None,
            unknown_keys: &unknown_keys,
        };
        let result = reader.read(PhantomData);
        let unknown_keys: Vec<UnknownKey> = unknown_keys.into_inner();
        let problem = match result {
            Ok(value) => return Ok((value, unknown_keys)),
            Err(problem) => problem,
        };
        // If a key is missing and another is misspelt, the misspelling is the likely cause.
        if problem.message.ends_with("is missing")
            && let Some(key) = unknown_keys.into_iter().find(|key| key.is_misspelt)
        {
            return Err(key.problem);
        }
        Err(problem)
    }

    /// Reads the node as a boolean of YAML 1.1.
    fn as_boolean(&self) -> Option<bool> {
        match self.as_text()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    /// The key whose value the node is, for error messages.
    key: Option<&'a str>,
    unknown_keys: &'a RefCell<Vec<UnknownKey>>,
}

impl<'a> Reader<'a> {
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(self)
            .map_err(|problem| problem.or_at(&self.node.place))
    }

    fn mismatch(self, wanted: &str) -> Problem {
        let found = match &self.node.value {
            _ if self.node.is_null() => "empty".into(),
            Value::Scalar { text, .. } => {
                format!("{:?}", text.chars().take(60).collect::<String>())
            }
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a map".into(),
        };
        let subject = self.key.map_or("this".into(), |key| format!("`{key}`"));
        self.node
            .place
            .problem(format!("{subject} must be {wanted}, but it is {found}"))
    }

    fn text(self) -> Result<&'a str, Problem> {
        self.node.as_text().ok_or_else(|| {
            self.mismatch("text")
                .hint("quote text that starts with `{` or `[`")
        })
    }

    fn integer(self) -> Option<i64> {
        let text = self.node.as_text()?.trim().replace('_', "");
        text.strip_suffix(".0").unwrap_or(&text).parse().ok()
    }

    /// Returns the entries of a map. Null counts as an empty map.
    fn members(self) -> Result<Members<'a>, Problem> {
        let entries = match self.node.entries() {
            Some(entries) => entries,
            None if self.node.is_null() => &[],
            None => return Err(self.mismatch("a map")),
        };
        Ok(Members {
            reader: self,
            entries: entries.iter(),
            current: None,
        })
    }
}

macro_rules! integers {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            let number = self.integer().ok_or_else(|| self.mismatch("a whole number"))?;
            match <$kind>::try_from(number) {
                Ok(_) => visitor.visit_i64(number),
                Err(_) if number < 0 => Err(self.mismatch(&format!("at least {}", <$kind>::MIN))),
                Err(_) => Err(self.mismatch(&format!("at most {}", <$kind>::MAX))),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Problem;

    integers!(deserialize_u16: u16, deserialize_u32: u32, deserialize_u64: u64, deserialize_i32: i32);

    serde::forward_to_deserialize_any!(i8 i16 i64 u8 f32 char bytes byte_buf unit unit_struct tuple_struct);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let Value::Scalar { text, bare: true } = &self.node.value else {
            return self.deserialize_identifier(visitor);
        };
        if self.node.is_null() {
            visitor.visit_unit()
        } else if let Some(boolean) = self.node.as_boolean() {
            visitor.visit_bool(boolean)
        } else if let Ok(number) = text.parse::<serde_json::Number>() {
            number.deserialize_any(visitor).map_err(de::Error::custom)
        } else {
            visitor.visit_str(text)
        }
    }

    /// Works like `deserialize_any`, but always reads a scalar as text. [`super::TextOr`] relies on
    /// this.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.value {
            Value::Scalar { text, .. } => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let number = self
            .node
            .as_text()
            .and_then(|text| text.trim().parse().ok());
        let number = number.filter(|number: &f64| number.is_finite());
        visitor.visit_f64(number.ok_or_else(|| self.mismatch("a number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_bool(
            self.node
                .as_boolean()
                .ok_or_else(|| self.mismatch("true or false"))?,
        )
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match self.node.as_list() {
            Some(items) => items,
            None if self.node.is_null() => &[],
            None => return Err(self.mismatch("a list").hint("start each item with `- `")),
        };
        visitor.visit_seq(Items {
            reader: self,
            items: items.iter(),
        })
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.node.as_list() {
            Some(items) if items.len() == length => self.deserialize_seq(visitor),
            _ => Err(self.mismatch(&format!("a list of exactly {length}"))),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self.members()?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let members = self.members()?;
        for entry in members.entries.as_slice() {
            if keys.contains(&&*entry.key) || is_extension_key(&entry.key) {
                continue;
            }
            self.unknown_keys.borrow_mut().push(UnknownKey {
                name: entry.key.to_string(),
                problem: Problem::unknown("key", &entry.key, keys).or_at(&entry.place),
                is_misspelt: closest(&entry.key, keys).is_some(),
            });
        }
        visitor.visit_map(members)
    }

    /// Reads a variant from a word in any case, or from a map whose only key is that word.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let (word, node) = match (&self.node.value, self.node.entries()) {
            (Value::Scalar { text, .. }, _) => (text, self.node),
            (_, Some([entry])) => (&entry.key, &entry.node),
            _ => return Err(self.mismatch(&format!("one of {}", variants.join(", ")))),
        };
        let variant = variants
            .iter()
            .find(|variant| variant.eq_ignore_ascii_case(word));
        let variant =
            variant.ok_or_else(|| Problem::unknown(self.key.unwrap_or(name), word, variants))?;
        visitor.visit_enum(Variant {
            name: variant,
            reader: Reader {
                node,
                key: Some(variant),
                ..self
            },
        })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }
}

/// Whether a key such as `x-steps`, `.login` or `$schema` only holds YAML anchors or is meant for
/// an editor.
fn is_extension_key(key: &str) -> bool {
    key.starts_with("x-") || key.starts_with(['.', '_', '$'])
}

struct Items<'a> {
    reader: Reader<'a>,
    items: slice::Iter<'a, Node>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let Some(node) = self.items.next() else {
            return Ok(None);
        };
        let reader = Reader {
            node,
            ..self.reader
        };
        reader.read(seed).map(Some)
    }
}

struct Members<'a> {
    reader: Reader<'a>,
    entries: slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
}

impl<'de> de::MapAccess<'de> for Members<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.current = self.entries.next();
        let Some(entry) = self.current else {
            return Ok(None);
        };
        let key = Node::text(&entry.place, &entry.key);
        let reader = Reader {
            node: &key,
            ..self.reader
        };
        reader.read(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let entry = self.current.expect("serde asks for a key before its value");
        Reader {
            node: &entry.node,
            key: Some(&entry.key),
            ..self.reader
        }
        .read(seed)
    }
}

struct Variant<'a> {
    name: &'a str,
    reader: Reader<'a>,
}

impl<'de, 'a> de::EnumAccess<'de> for Variant<'a> {
    type Error = Problem;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Problem> {
        let variant = seed.deserialize(StrDeserializer::<Problem>::new(self.name))?;
        Ok((variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        self.reader.text()?;
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Problem> {
        self.reader.read(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.reader.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.reader.deserialize_struct("", keys, visitor)
    }
}
