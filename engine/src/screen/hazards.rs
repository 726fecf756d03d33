//! Tells which controls could do harm. A control that is skipped needlessly costs less than one that is not.

use std::sync::LazyLock;

use regex::Regex;
use retap_store::text::compiled;
use retap_store::{Element, Hazard, Tree};
use url::Url;

use crate::screen::page::{decoded, local_part};
use crate::screen::state::Control;

/// Markup that gives away a destructive control whose name does not, such as a bare trash icon.
pub(crate) const DESTRUCTIVE_MARKUP: &str = "\
    :is(a,button,input,[role=button]):is([class*=delete i],[class*=trash i],[class*=destroy i],[class*=danger i],\
    [data-method=delete i],[data-turbo-method=delete i],[hx-delete],a[onclick*=confirm],a[data-confirm],\
    a[data-turbo-confirm],:has([class*=trash i],[class*=delete i]))";

/// How many elements before a button are read for the question that it answers.
const MAX_QUESTION: usize = 40;

pub(crate) fn pattern(source: &str) -> Regex {
    // ASCII word boundaries keep the engine on its fast path for text in other scripts.
    compiled(&source.replace(r"\b", r"(?-u:\b)"))
}

static DEEDS: LazyLock<[(Hazard, Regex); 6]> = LazyLock::new(|| {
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
            r"\b(?:delete|deleting|del|remove|destroy|erase|wipe|purge|trash|discard|drop (?:table|database)|revoke|deactivate|terminate|uninstall|unsubscribe|archive (?:this|all|selected|project|account)|ban|shut ?down|(?:clear|reset|empty) (?:all|everything|data|history|database|cart|basket|completed|account)|factory reset|(?:close|disable|suspend) (?:my |your |this )?account|cancel (?:my |your |this )?(?:account|subscription|order|plan|booking|membership|reservation)|leave (?:team|group|workspace|organi[sz]ation))\b|cannot be undone|can t be undone|irreversible|permanently|löschen|entfernen|supprimer|effacer|elimina|borrar|excluir|apagar|remover|rimuovi|verwijder|usuń|удал|删除|刪除|移除|削除|삭제|حذف|🗑",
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
/// Words that are deeds on a button, and only the names of pages on a link.
static BUTTON_DEEDS: LazyLock<[(Hazard, Regex); 3]> = LazyLock::new(|| {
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
static ASSENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:yes|ok|okay|confirm|continue|proceed|submit|sure|do it|go ahead|i understand|i m sure|ja|oui|si)\b|^(?:да|确定|确认|はい)",
    )
});
static SIGN_IN_OR_UP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:(?:sign|log) ?(?:in|on|up)|register|create (?:an |your |my )?account|join)\b")
});
static CARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b(?:cc (?:number|csc|exp)|card ?number|credit card|cvv|cvc|iban)\b")
});
static LETTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:message|recipients?|invitee|reply)\b"));
/// A link whose address is a verb may act when it is merely fetched.
static ACTING_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:add|toggle|vote|upvote|like|follow|set|mark|approve|reject|cancel|clear|reset|enable|disable|confirm|action)\b",
    )
});

/// `deleteUser`, `delete_user` and `Delete user!` all read `delete user`.
pub(crate) fn words(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut follows_lowercase = false;
    for character in text.chars().take(600) {
        if follows_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = character.is_lowercase();
        spaced.push(if character.is_ascii_punctuation() || character == '’' {
            ' '
        } else {
            character
        });
    }
    // Names such as GitHub are one word.
    crate::screen::locate::fold(&spaced)
        .replace("git hub", "github")
        .replace("o auth", "oauth")
}

pub(crate) fn of_text(text: &str) -> Option<Hazard> {
    first_match(&*DEEDS, &words(text))
}

fn first_match(deeds: &[(Hazard, Regex)], words: &str) -> Option<Hazard> {
    deeds
        .iter()
        .find(|(_, deed)| deed.is_match(words))
        .map(|(hazard, _)| *hazard)
}

pub(crate) fn of_url(url: &Url) -> Option<Hazard> {
    of_text(&decoded(local_part(url)))
}

pub(crate) fn may_act_when_fetched(url: &Url) -> bool {
    of_url(url).is_some() || ACTING_ADDRESS.is_match(&words(local_part(url)))
}

pub(crate) fn is_refusal(name: &str) -> bool {
    REFUSAL.is_match(&words(name))
}

pub(crate) fn is_about_signing_in(text: &str) -> bool {
    SIGN_IN_OR_UP.is_match(&words(text))
}

/// What tapping the control might do, by its name, its address, its markup and the question that it answers.
pub(crate) fn of_control(tree: &Tree, control: &Control) -> Option<Hazard> {
    let element = &tree.elements[control.index];
    let name = words(element.name());
    let own = || {
        let declared = element.field.as_ref().map_or("", |field| &field.name);
        let id = element.id.rsplit('/').next().unwrap_or("");
        let by_name = of_text(&[element.label.as_str(), &element.text].join(" ; "));
        // The Cancel button of a dialog is often called `delete-cancel`.
        let by_id = || {
            of_text(&[id, &element.test_id, declared].join(" ; "))
                .filter(|_| !REFUSAL.is_match(&name))
        };
        by_name.or_else(by_id)
    };
    let by_address = || {
        Url::parse(&element.href)
            .ok()
            .filter(|url| url.as_str() != tree.location)
            .and_then(|url| of_url(&url))
    };
    let as_button = || first_match(&*BUTTON_DEEDS, &name).filter(|_| control.destination.is_none());
    let by_markup = || {
        let is_cross_on_row = control.within.row.is_some()
            && ["", "×", "✕", "✖", "❌", "x", "−"].contains(&name.as_str());
        let is_marked = element
            .css
            .iter()
            .any(|selector| selector == DESTRUCTIVE_MARKUP);
        (is_marked || (is_cross_on_row && element.role == "button")).then_some(Hazard::Deletes)
    };
    let by_holder = || of_text(tree.elements[control.within.control?].name());
    own()
        .or_else(by_address)
        .or_else(as_button)
        .or_else(by_markup)
        .or_else(by_holder)
        .or_else(|| {
            let is_answer = control.within.dialog.is_some()
                && control.destination.is_none()
                && !REFUSAL.is_match(&name);
            let title = control
                .within
                .dialog
                .filter(|_| is_answer)
                .and_then(|dialog| of_text(tree.elements[dialog].name()));
            title.or_else(|| {
                ASSENT
                    .is_match(&name)
                    .then(|| of_text(&question(tree, control)))
                    .flatten()
            })
        })
}

/// What activating an element might do, be it a control of its own or a part of a form.
pub(crate) fn of_element(tree: &Tree, element: usize) -> Option<Hazard> {
    let controls = crate::screen::state::controls(tree, "");
    let control = controls.iter().find(|control| control.index == element)?;
    let is_own = |form: &super::forms::Form<'_>| {
        form.fields
            .iter()
            .chain(&form.submits)
            .any(|it| it.index == element)
    };
    let form = super::forms::find(tree, &controls).into_iter().find(is_own);
    of_control(tree, control).or_else(|| of_form(tree, &form?.fields, Some(control)))
}

/// What the screen says between the nearest heading, or the start of the dialog, and the control.
pub(crate) fn question(tree: &Tree, control: &Control) -> String {
    let start = control
        .within
        .dialog
        .unwrap_or(0)
        .max(control.index.saturating_sub(MAX_QUESTION));
    let before = &tree.elements[start..control.index];
    let from_heading = &before[before
        .iter()
        .rposition(|element| element.role == "heading")
        .unwrap_or(0)..];
    let prose = from_heading
        .iter()
        .filter(|element| !element.is_control() && !element.inline);
    prose.map(Element::name).collect::<Vec<_>>().join(" ; ")
}

/// What filling and submitting these fields might do.
pub(crate) fn of_form(
    tree: &Tree,
    fields: &[&Control],
    submit: Option<&Control>,
) -> Option<Hazard> {
    let elements = || fields.iter().map(|field| &tree.elements[field.index]);
    let described = words(
        &elements()
            .map(describe_field)
            .collect::<Vec<_>>()
            .join(" ; "),
    );
    let button = submit.map_or("", |submit| tree.elements[submit.index].name());
    let first = fields.first()?;
    let heading = tree.elements[first.within.dialog.unwrap_or(0)..first.index]
        .iter()
        .rfind(|it| it.role == "heading");
    let heading = heading
        .filter(|_| !first.within.is_shared)
        .map_or("", Element::name);
    let asks_who = ["mail", "user", "phone"]
        .iter()
        .any(|word| described.contains(word));
    if is_about_signing_in(button) || (asks_who && is_about_signing_in(heading)) {
        return Some(Hazard::Account);
    }
    if elements().any(|element| element.secure) {
        let is_change = ["current", "old", "new"]
            .iter()
            .any(|word| described.contains(&format!("{word} password")));
        return Some(if is_change && !asks_who {
            Hazard::ChangesPassword
        } else {
            Hazard::Account
        });
    }
    let action = first
        .within
        .form
        .and_then(|form| Url::parse(&tree.elements[form].href).ok());
    let is_search = elements().all(|element| element.role == "searchbox");
    (CARD.is_match(&described).then_some(Hazard::Pays))
        .or(LETTER.is_match(&described).then_some(Hazard::Messages))
        .or_else(|| elements().find_map(chosen_harm))
        .or_else(|| submit.and_then(|submit| of_control(tree, submit)))
        .or_else(|| action.and_then(|action| of_url(&action)))
        .or_else(|| of_text(heading).filter(|_| !is_search))
}

/// A list of actions may have a harmful one chosen already.
fn chosen_harm(field: &Element) -> Option<Hazard> {
    match field.checked {
        Some(is_checked) => {
            of_text(field.name()).filter(|hazard| is_checked && *hazard == Hazard::Deletes)
        }
        None => of_text(field.value.as_deref().filter(|_| !field.editable)?),
    }
}

/// Every hint that a field gives about what it is for.
pub(crate) fn describe_field(element: &Element) -> String {
    let declared = element
        .field
        .iter()
        .flat_map(|field| [&field.name, &field.autocomplete, &field.placeholder]);
    [&element.label, &element.id]
        .into_iter()
        .chain(declared)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(" ")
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
