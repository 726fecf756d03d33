//! Reads a node into a type. The type decides what a scalar is, and every error carries a line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{
    self, Deserialize, DeserializeOwned, DeserializeSeed, Deserializer, IgnoredAny, Visitor,
};

use super::{Entry, Node, Problem, Value, closest};

/// A key that the type has no use for and does not forbid.
pub struct UnknownKey {
    pub name: String,
    pub problem: Problem,
    pub is_misspelt: bool,
}

impl Node {
    /// Unknown keys are errors.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        let (value, unknown) = self.read_leniently()?;
        unknown
            .into_iter()
            .next()
            .map_or(Ok(value), |key| Err(key.problem))
    }

    pub fn read_leniently<T: DeserializeOwned>(&self) -> Result<(T, Vec<UnknownKey>), Problem> {
        let unknown = RefCell::default();
        let value = Reader {
            node: self,
            key: None,
            unknown: &unknown,
        }
        .read(PhantomData);
        let unknown: Vec<UnknownKey> = unknown.into_inner();
        match value {
            Ok(value) => Ok((value, unknown)),
            // A misspelt key is the likely reason for a missing one.
            Err(problem) if problem.message.ends_with("is missing") => Err(unknown
                .into_iter()
                .find(|key| key.is_misspelt)
                .map_or(problem, |key| key.problem)),
            Err(problem) => Err(problem),
        }
    }

    /// YAML 1.1's booleans.
    pub fn as_boolean(&self) -> Option<bool> {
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
    key: Option<&'a str>,
    unknown: &'a RefCell<Vec<UnknownKey>>,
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

    fn members(self) -> Result<Members<'a>, Problem> {
        let entries = self.node.entries().or(self.node.is_null().then_some(&[]));
        Ok(Members {
            reader: self,
            entries: entries.ok_or_else(|| self.mismatch("a map"))?.iter(),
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

    serde::forward_to_deserialize_any!(i8 i16 i64 u8 f32 f64 char bytes byte_buf unit unit_struct tuple_struct);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let Value::Scalar { text, bare: true } = &self.node.value else {
            return self.deserialize_identifier(visitor);
        };
        match (self.node.as_boolean(), text.parse::<serde_json::Number>()) {
            _ if self.node.is_null() => visitor.visit_unit(),
            (Some(boolean), _) => visitor.visit_bool(boolean),
            (_, Ok(number)) => number.deserialize_any(visitor).map_err(de::Error::custom),
            _ => visitor.visit_str(text),
        }
    }

    /// Takes any shape, but a scalar only as text; see [`TextOr`].
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.value {
            Value::Scalar { text, .. } => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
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
        let items = self.node.as_list().or(self.node.is_null().then_some(&[]));
        let items =
            items.ok_or_else(|| self.mismatch("a list").hint("start each item with `- `"))?;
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
        // Keys such as `x-steps`, `.login` and `$schema` hold YAML anchors or speak to editors.
        let is_set_aside = |key: &str| key.starts_with("x-") || key.starts_with(['.', '_', '$']);
        let unknown = members
            .entries
            .clone()
            .filter(|entry| !keys.contains(&&*entry.key) && !is_set_aside(&entry.key));
        let unknown = unknown.map(|entry| UnknownKey {
            name: entry.key.to_string(),
            problem: Problem::unknown("key", &entry.key, keys).or_at(&entry.place),
            is_misspelt: closest(&entry.key, keys).is_some(),
        });
        self.unknown.borrow_mut().extend(unknown);
        visitor.visit_map(members)
    }

    /// A word in any case, or a map whose one key is the variant.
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

struct Items<'a> {
    reader: Reader<'a>,
    items: std::slice::Iter<'a, Node>,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.items
            .next()
            .map(|node| {
                Reader {
                    node,
                    ..self.reader
                }
                .read(seed)
            })
            .transpose()
    }
}

struct Members<'a> {
    reader: Reader<'a>,
    entries: std::slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
}

impl<'de> de::MapAccess<'de> for Members<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.current = self.entries.next();
        let key = |entry: &Entry| {
            Reader {
                node: &Node::text(&entry.place, &entry.key),
                ..self.reader
            }
            .read(seed)
        };
        self.current.map(key).transpose()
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
        Ok((
            seed.deserialize(StrDeserializer::<Problem>::new(self.name))?,
            self,
        ))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Problem;

    fn unit_variant(self) -> Result<(), Problem> {
        self.reader.text().map(drop)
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

/// A value with a short form. Unlike an untagged enum, it keeps the errors and lines of the long one.
#[derive(Clone, Debug)]
pub enum TextOr<T> {
    Text(String),
    Other(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_identifier(TextOrVisitor(PhantomData))
    }
}

struct TextOrVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrVisitor<T> {
    type Value = TextOr<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a list or a map")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(TextOr::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(items)).map(TextOr::Other)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, members: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(members)).map(TextOr::Other)
    }
}

impl<T: JsonSchema> JsonSchema for TextOr<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("TextOr{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": ["string", "number", "boolean"]}, generator.subschema_for::<T>()]})
    }
}

/// Stands for a `T` that is read from its own node later, once its variables are known.
#[derive(Debug)]
pub struct Later<T>(PhantomData<T>);

impl<'de, T> Deserialize<'de> for Later<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(deserializer).map(|_| Self(PhantomData))
    }
}

impl<T: JsonSchema> JsonSchema for Later<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}
