//! Tells which controls could do harm. Skipping a harmless control costs less than using a harmful one.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::static_regex;
use retap_store::{Element, Hazard, Tree};
use url::Url;

use crate::screen::forms::{self, Form};
use crate::screen::locate::fold;
use crate::screen::page::{decoded, local_part};
use crate::screen::state::{self, Control};
use crate::screen::volatile::names_a_record;

/// Selects the controls that are destructive by their markup although their name does not say so, such as a trash icon.
pub(crate) const DESTRUCTIVE_MARKUP: &str = "\
    :is(a,button,input,[role=button]):is([class*=delete i],[class*=trash i],[class*=destroy i],[class*=danger i],\
    [data-method=delete i],[data-turbo-method=delete i],[hx-delete],a[onclick*=confirm],a[data-confirm],\
    a[data-turbo-confirm],:has([class*=trash i],[class*=delete i]))";

/// How many elements before a button are read for the question that it answers.
const MAX_QUESTION_ELEMENTS: usize = 40;

const MAX_TEXT_CHARS: usize = 600;

/// A link with this many words is the title of a page, and not a command.
const MIN_TITLE_WORDS: usize = 5;
const MANUAL_FOLDERS: [&str; 12] = [
    "doc",
    "docs",
    "documentation",
    "reference",
    "manual",
    "guide",
    "guides",
    "help",
    "faq",
    "tutorial",
    "tutorials",
    "learn",
];

/// Compiles a pattern for matching the output of [`words`].
pub(crate) fn pattern(source: &str) -> Regex {
    // ASCII word boundaries keep the engine on its fast path for text in other scripts.
    static_regex(&source.replace(r"\b", r"(?-u:\b)"))
}

static HARMFUL_WORDS: LazyLock<[(Hazard, Regex); 6]> = LazyLock::new(|| {
    [
        (
            Hazard::Account,
            r"\bforgot|\b(?:lost|reset|recover)(?: your| my)? (?:password|account)|password (?:reset|recovery)|\brecover|trouble (?:signing|logging)|\b(?:continue|sign ?(?:in|up|on)|log ?in|connect) (?:with|via|using) (?:google|apple|github|gitlab|facebook|microsoft|twitter|x|linkedin|slack|okta|discord|a passkey)\b|\b(?:sso|oauth2?|saml|openid)\b|\bauth (?:google|github|facebook|apple)\b|magic link|passwort vergessen|mot de passe oubli|忘记密码|забыли пароль",
        ),
        (
            Hazard::SignsOut,
            r"\b(?:log|sign) ?(?:me )?(?:out|off)\b|\bend session|\bswitch (?:account|user)|abmelden|ausloggen|déconne|cerrar sesi|\bsair\b|\besci\b|uitloggen|выйти|выход|退出|登出|注销|ログアウト|サインアウト|로그아웃",
        ),
        (
            Hazard::ChangesPassword,
            r"\b(?:change|update|set|new|save)(?: your| my| a| new)* pass(?:word|code)|password change|passwort ändern|修改密码",
        ),
        (
            Hazard::Deletes,
            r"\b(?:delete|deleting|del|remove|destroy|erase|wipe|purge|trash|discard|drop (?:table|database)|revoke|deactivate|terminate|uninstall|unsubscribe|unpublish|archive (?:this|all|selected|project|account)|ban|shut ?down|(?:clear|reset|empty) (?:all|everything|data|history|database|cart|basket|completed|account)|factory reset|(?:close|disable|suspend) (?:my |your |this )?account|cancel (?:my |your |this )?(?:account|subscription|order|plan|booking|membership|reservation)|leave (?:team|group|workspace|organi[sz]ation))\b|cannot be undone|can t be undone|irreversible|permanently|löschen|entfernen|supprimer|effacer|elimina|borrar|excluir|apagar|remover|rimuovi|verwijder|usuń|удал|删除|刪除|移除|削除|삭제|حذف|🗑",
        ),
        (
            Hazard::Pays,
            r"\b(?:pay|buy|purchase|donate|charge|refund|withdraw|transfer|subscribe|upgrade|book now|order now|(?:place|confirm|complete|submit|make)(?: your| my| the| a)? (?:order|payment|booking|bid))\b|kaufen|bezahlen|bestellen|acheter|\bpayer\b|comprar|pagar|acquista|купить|оплатить|购买|支付|付款|購入|支払|구매|결제",
        ),
        (
            Hazard::Messages,
            r"\b(?:send|resend|invite|reply|notify|broadcast|tweet|publish|(?:post|add|submit)(?: a)? (?:comment|reply|message|review)|(?:message|email|e mail|text) (?:all|everyone|the|this|users?|members?|customers?|team|seller|owner)|share (?:with|via|by|to))\b|senden|einladen|envoyer|inviter|enviar|invitar|\binvia\b|отправить|пригласить|发送|邀请|送信|招待|보내기|초대",
        ),
    ]
    .map(|(hazard, source)| (hazard, pattern(source)))
});
/// Words that name a harmful action on a button, but only a page on a link.
static HARMFUL_BUTTON_WORDS: LazyLock<[(Hazard, Regex); 3]> = LazyLock::new(|| {
    [
        (Hazard::Pays, r"^(?:check ?out|order|book)\b"),
        (Hazard::Messages, r"^(?:post|comment|email)$|^message\b"),
        (Hazard::Deletes, r"^archive\b"),
    ]
    .map(|(hazard, source)| (hazard, pattern(source)))
});
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:cancel|close|no|not now|never mind|dismiss|back|go back|keep|abbrechen|annuler|cancelar)\b|^(?:отмена|取消|キャンセル|[×✕✖x])$",
    )
});
static CONFIRMATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:yes|ok|okay|confirm|continue|proceed|submit|sure|do it|go ahead|i understand|i m sure|ja|oui|si)\b|^(?:да|确定|确认|はい)",
    )
});
static SIGN_IN_OR_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:(?:sign|log) ?(?:in|on|up)|register|create (?:an |your |my )?account|join)\b")
});
static PAYMENT_FIELD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:cc (?:number|csc|exp)|card ?number|credit card|cvv|cvc|iban)\b")
});
static MESSAGE_FIELD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:message|recipients?|invitee|reply)\b"));
static REPLACES_DATA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:restore|backup|overwrite|replace|firmware)\b"));
/// A link whose URL contains a verb may act when it is merely fetched.
static VERB_IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:add|toggle|vote|upvote|like|follow|set|mark|approve|reject|cancel|clear|reset|enable|disable|confirm|action)\b",
    )
});

/// Splits text into lower-case words: `deleteUser`, `delete_user` and `Delete user!` all become `delete user`.
pub(crate) fn words(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut follows_lowercase = false;
    for character in text.chars().take(MAX_TEXT_CHARS) {
        if follows_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = character.is_lowercase();
        let is_punctuation = character.is_ascii_punctuation() || character == '’';
        spaced.push(if is_punctuation { ' ' } else { character });
    }
    // Names such as GitHub are one word.
    fold(&spaced)
        .replace("git hub", "github")
        .replace("o auth", "oauth")
}

pub(crate) fn of_text(text: &str) -> Option<Hazard> {
    first_match(&*HARMFUL_WORDS, &words(text))
}

fn first_match(patterns: &[(Hazard, Regex)], words: &str) -> Option<Hazard> {
    patterns
        .iter()
        .find(|(_, pattern)| pattern.is_match(words))
        .map(|(hazard, _)| *hazard)
}

fn of_url(url: &Url) -> Option<Hazard> {
    of_text(&decoded(local_part(url)))
}

pub(crate) fn may_act_when_fetched(url: &Url) -> bool {
    of_url(url).is_some() || VERB_IN_URL.is_match(&words(local_part(url)))
}

/// Whether a control with this name cancels or closes something.
pub(crate) fn is_refusal(name: &str) -> bool {
    REFUSAL.is_match(&words(name))
}

pub(crate) fn is_about_signing_in(text: &str) -> bool {
    SIGN_IN_OR_UP.is_match(&words(text))
}

/// Returns the harm that a tap might do, judged by the control's name, URL and markup and by the question it answers.
pub(crate) fn of_control(tree: &Tree, control: &Control) -> Option<Hazard> {
    let element = &tree.elements[control.index];
    let name = words(element.name());
    of_text(&format!("{} ; {}", element.label, element.text))
        .or_else(|| of_ids(element, &name))
        .or_else(|| of_href(tree, element))
        .or_else(|| of_button_name(control, &name))
        .or_else(|| of_markup(element, control, &name))
        .or_else(|| of_enclosing_control(tree, control))
        .or_else(|| of_dialog_title(tree, control, &name))
        .or_else(|| of_confirmed_question(tree, control, &name))
}

/// Returns the harm that following a link might do, if no script listens to it.
///
/// Such a link only asks for a page, so words that name an action count only if the link may really carry it out.
pub(crate) fn of_plain_link(tree: &Tree, control: &Control, url: &Url) -> Option<Hazard> {
    let hazard = of_control(tree, control)?;
    let element = &tree.elements[control.index];
    let name = words(element.name());
    let hazard_of_url = of_url(url);
    let is_certain = hazard == Hazard::SignsOut
        || hazard_of_url == Some(Hazard::Deletes)
        || of_markup(element, control, &name).is_some();
    if is_certain || url.query().is_some() {
        return Some(hazard);
    }
    let path = url.path().to_ascii_lowercase();
    let names_record = path.split('/').any(names_a_record);
    let is_manual = path.ends_with(".html")
        || path
            .split('/')
            .any(|segment| MANUAL_FOLDERS.contains(&segment));
    // A command begins with its verb, or asks for a click.
    let name_words: Vec<&str> = name.split(' ').collect();
    let is_title = name_words.len() >= MIN_TITLE_WORDS
        && of_text(&name_words[..2].join(" ")).is_none()
        && !name_words.contains(&"here")
        && hazard_of_url.is_none();
    if is_title || (is_manual && !names_record) {
        return None;
    }
    let is_section = control.within.navigation.is_some() && control.within.is_shared;
    let may_act = names_record || (hazard_of_url.is_some() && !is_section);
    match hazard {
        Hazard::Pays | Hazard::Messages | Hazard::ChangesPassword if !may_act => None,
        _ => Some(hazard),
    }
}

/// Returns the harm that giving a file to a control might do. A backup replaces the data that is there.
pub(crate) fn of_upload(tree: &Tree, control: &Control) -> Option<Hazard> {
    let hints = describe_field(&tree.elements[control.index]);
    // A hidden input is named by the button beside it.
    let first = control.index.saturating_sub(1);
    let beside: Vec<&str> = tree.elements[first..]
        .iter()
        .take(3)
        .map(Element::name)
        .collect();
    let heading = heading_above(tree, control);
    let context = words(&format!("{hints} ; {heading} ; {}", beside.join(" ; ")));
    if REPLACES_DATA.is_match(&context) {
        return Some(Hazard::Deletes);
    }
    of_control(tree, control)
}

fn of_ids(element: &Element, name: &str) -> Option<Hazard> {
    // The Cancel button of a dialog often has an id such as `delete-cancel`.
    if REFUSAL.is_match(name) {
        return None;
    }
    let id = element.id.rsplit('/').next().unwrap_or("");
    let field_name = element.field.as_ref().map_or("", |field| &field.name);
    of_text(&format!("{id} ; {} ; {field_name}", element.test_id))
}

fn of_href(tree: &Tree, element: &Element) -> Option<Hazard> {
    let url = Url::parse(&element.href).ok()?;
    if url.as_str() == tree.location {
        return None;
    }
    of_url(&url)
}

fn of_button_name(control: &Control, name: &str) -> Option<Hazard> {
    if control.destination.is_some() {
        return None;
    }
    first_match(&*HARMFUL_BUTTON_WORDS, name)
}

fn of_markup(element: &Element, control: &Control, name: &str) -> Option<Hazard> {
    let is_marked = element
        .css
        .iter()
        .any(|selector| selector == DESTRUCTIVE_MARKUP);
    let is_cross_in_row = element.role == "button"
        && control.within.row.is_some()
        && ["", "×", "✕", "✖", "❌", "x", "−"].contains(&name);
    if is_marked || is_cross_in_row {
        Some(Hazard::Deletes)
    } else {
        None
    }
}

fn of_enclosing_control(tree: &Tree, control: &Control) -> Option<Hazard> {
    let outer = control.within.control?;
    of_text(tree.elements[outer].name())
}

/// Any control in a dialog may do what the dialog's title says, unless it is a link or it cancels.
fn of_dialog_title(tree: &Tree, control: &Control, name: &str) -> Option<Hazard> {
    let dialog = control.within.dialog?;
    if control.destination.is_some() || REFUSAL.is_match(name) {
        return None;
    }
    of_text(tree.elements[dialog].name())
}

fn of_confirmed_question(tree: &Tree, control: &Control, name: &str) -> Option<Hazard> {
    if !CONFIRMATION.is_match(name) {
        return None;
    }
    of_text(&question(tree, control))
}

/// Returns the harm that activating an element might do, as a control of its own or as a part of a form.
pub fn of_element(tree: &Tree, element: usize) -> Option<Hazard> {
    let controls = state::controls(tree, "");
    let control = controls.iter().find(|control| control.index == element)?;
    if let Some(hazard) = of_control(tree, control) {
        return Some(hazard);
    }
    let contains_element = |form: &Form<'_>| {
        let mut parts = form.fields.iter().chain(&form.submits);
        parts.any(|part| part.index == element)
    };
    let form = forms::find(tree, &controls)
        .into_iter()
        .find(contains_element)?;
    of_form(tree, &form.fields, Some(control))
}

/// Returns the text before a control, from the nearest heading or the start of its dialog.
fn question(tree: &Tree, control: &Control) -> String {
    let dialog_start = control.within.dialog.unwrap_or(0);
    let start = dialog_start.max(control.index.saturating_sub(MAX_QUESTION_ELEMENTS));
    let before = &tree.elements[start..control.index];
    let heading = before.iter().rposition(|element| element.role == "heading");
    let lines: Vec<&str> = before[heading.unwrap_or(0)..]
        .iter()
        .filter(|element| !element.is_control() && !element.inline)
        .map(Element::name)
        .collect();
    lines.join(" ; ")
}

/// Returns the harm that filling in and submitting these fields might do.
pub(crate) fn of_form(
    tree: &Tree,
    fields: &[&Control],
    submit: Option<&Control>,
) -> Option<Hazard> {
    let first_field = fields.first()?;
    let elements: Vec<&Element> = fields
        .iter()
        .map(|field| &tree.elements[field.index])
        .collect();
    let descriptions: Vec<String> = elements.iter().copied().map(describe_field).collect();
    let field_words = words(&descriptions.join(" ; "));
    let button = submit.map_or("", |submit| tree.elements[submit.index].name());
    let heading = heading_above(tree, first_field);

    let asks_for_user = ["mail", "user", "phone"]
        .iter()
        .any(|word| field_words.contains(word));
    if is_about_signing_in(button) || (asks_for_user && is_about_signing_in(heading)) {
        return Some(Hazard::Account);
    }
    if elements.iter().any(|element| element.secure) {
        let is_change = ["current password", "old password", "new password"]
            .iter()
            .any(|phrase| field_words.contains(phrase));
        if is_change && !asks_for_user {
            return Some(Hazard::ChangesPassword);
        }
        return Some(Hazard::Account);
    }
    let mut file_inputs = fields
        .iter()
        .filter(|field| forms::is_file(&tree.elements[field.index]));
    if let Some(hazard) = file_inputs.find_map(|input| of_upload(tree, input)) {
        return Some(hazard);
    }
    if PAYMENT_FIELD.is_match(&field_words) {
        return Some(Hazard::Pays);
    }
    if MESSAGE_FIELD.is_match(&field_words) {
        return Some(Hazard::Messages);
    }
    let hazard = elements
        .iter()
        .copied()
        .find_map(of_preselected_value)
        .or_else(|| of_control(tree, submit?))
        .or_else(|| of_form_action(tree, first_field));
    let is_search = elements.iter().all(|element| element.role == "searchbox");
    if hazard.is_some() || is_search {
        return hazard;
    }
    of_text(heading)
}

/// Returns the nearest heading before a field, within its dialog. A field in the shared header or footer has none.
fn heading_above<'a>(tree: &'a Tree, field: &Control) -> &'a str {
    if field.within.is_shared {
        return "";
    }
    let start = field.within.dialog.unwrap_or(0);
    let heading = tree.elements[start..field.index]
        .iter()
        .rfind(|element| element.role == "heading");
    heading.map_or("", Element::name)
}

/// Judges the URL to which a field's form is submitted.
fn of_form_action(tree: &Tree, field: &Control) -> Option<Hazard> {
    let form = &tree.elements[field.within.form?];
    of_url(&Url::parse(&form.href).ok()?)
}

/// Judges what a field has chosen already: a ticked box that deletes, or a harmful entry in a list of actions.
fn of_preselected_value(field: &Element) -> Option<Hazard> {
    match field.checked {
        Some(true) => of_text(field.name()).filter(|&hazard| hazard == Hazard::Deletes),
        Some(false) => None,
        None if field.editable => None,
        None => of_text(field.value.as_deref()?),
    }
}

/// Joins every hint that a field gives about what it is for.
pub(crate) fn describe_field(element: &Element) -> String {
    let mut hints = vec![element.label.as_str()];
    // React counts its ids in letters, so `_r_q_` would read as the word "q".
    let is_counter = element.id.contains("_r_") || element.id.starts_with([':', '«']);
    if !is_counter {
        hints.push(&element.id);
    }
    if let Some(field) = &element.field {
        hints.extend([field.name.as_str(), &field.autocomplete, &field.placeholder]);
    }
    hints.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::sketch;
    use crate::screen::state::controls;

    fn of_last(lines: &str) -> Option<Hazard> {
        let tree = sketch("/", lines);
        of_control(&tree, controls(&tree, "").last().unwrap())
    }

    #[test]
    fn harm_is_seen_in_names_addresses_and_other_languages() {
        let cases = [
            ("button Delete", Hazard::Deletes),
            ("link Tidy up -> /items/3/delete", Hazard::Deletes),
            ("link Bye -> /accounts/logout/", Hazard::SignsOut),
            ("button Place your order", Hazard::Pays),
            ("button Send invitation", Hazard::Messages),
            ("link Change password -> /me", Hazard::ChangesPassword),
            ("button Continue with GitHub", Hazard::Account),
            ("button Konto löschen", Hazard::Deletes),
            ("button 删除", Hazard::Deletes),
            ("listitem Milk\n button ×", Hazard::Deletes),
        ];
        for (lines, hazard) in cases {
            assert_eq!(of_last(lines), Some(hazard), "{lines}");
        }
    }

    #[test]
    fn a_confirmation_takes_the_harm_of_its_question_and_a_refusal_does_not() {
        assert_eq!(
            of_last("dialog Careful\n text Delete this project?\n button Yes"),
            Some(Hazard::Deletes)
        );
        assert_eq!(
            of_last("h1 Are you sure?\ntext This cannot be undone.\nbutton Confirm"),
            Some(Hazard::Deletes)
        );
        assert_eq!(of_last("dialog Delete project\n button Cancel"), None);
    }

    #[test]
    fn a_plain_link_is_harmful_only_if_it_may_carry_out_what_it_says() {
        let of_link = |line: &str| {
            let tree = sketch("/", line);
            let link = &controls(&tree, "")[0];
            of_plain_link(&tree, link, link.destination.as_ref().unwrap())
        };
        for harmless in [
            "link Reply -> /reference/Reply/",
            "navigation\n link Invite people -> /team/invite",
            "link Upgrade -> /pricing",
            "link Remove -> /Manual/removing.html",
            "link How to remove a stubborn stain -> /posts/17",
        ] {
            assert_eq!(of_link(harmless), None, "{harmless}");
        }
        for harmful in [
            "link Remove -> /items/3/x",
            "link Tidy up -> /docs/3/delete",
            "link Remove -> /docs/3/x",
            "link Resend -> /invitations/17/send",
            "link Sign out -> /help/bye",
            "link Publish -> /posts/hello-world/publish",
            "link Click here to unsubscribe from these emails -> /u/abcdef",
        ] {
            assert!(of_link(harmful).is_some(), "{harmful}");
        }
    }

    #[test]
    fn words_that_only_resemble_harm_are_let_through() {
        for lines in [
            "link Payments -> /payments",
            "link Orders -> /orders",
            "button Display",
            "link Sender -> /model",
        ] {
            assert_eq!(of_last(lines), None, "{lines}");
        }
    }
}
