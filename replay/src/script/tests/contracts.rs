//! Contracts, in each syntax.

use super::*;

const CONTRACT: &str = "name: 'canBuy', title: 'Can buy', businessValue: 'Money', criticality: 'low', platforms: ['web'], actors: {a: {}}";

fn contract(name: &str, text: &str) -> Result<Script> {
    let buy = task("buy", "inputs: {item: {}}\nsteps: [tap: '{{item}}']");
    load_with(
        &[("tasks/buy.yml", &buy), (name, text)],
        Bindings::default(),
    )
}

#[test]
fn a_contract_is_the_same_in_typescript_json_and_yaml() {
    let typescript = format!(
        r#"// A comment
import {{ defineContract as define, type Contract }} from '@aarwitz/tapp/contracts';
import type {{ Other }} from './types';
type Name = string;
const SHOP = {{ item: "T\u00e9" + 'a \uD83C\uDF75' }} as const;
export const first: Step[] = [{{ actor: "a", task: "buy", "with": {{ ...SHOP }} /* why */ }}];
const contract = define({{ {CONTRACT}, steps: [...first, {{ expect: {{ absent: `No ${{SHOP.item}}` }} }},], }} satisfies Contract);
export default contract;"#
    );
    let steps = r#""steps": [{"actor": "a", "task": "buy", "with": {"item": "Téa 🍵"}}, {"expect": {"absent": "No Téa 🍵"}}]"#;
    let json = r#"{"name": "canBuy", "title": "T", "businessValue": "M", "criticality": "low", "platforms": ["web"], "actors": {"a": {}},"#;
    for (name, text) in [
        ("a.contract.ts", typescript),
        ("a.json", format!("{json}{steps}}}")),
        ("a.yml", format!("{{{CONTRACT}, {steps}}}")),
    ] {
        assert_eq!(
            described_steps(contract(name, &text)),
            [r#"tap "Téa 🍵""#, r#"assert "No Téa 🍵" is absent"#]
        );
    }
}

#[test]
fn typescript_that_would_have_to_run_is_refused_by_its_line() {
    for code in [
        "const a = process.env.TOKEN;",
        "const a = Date.now();",
        "const a = `${missing}`;",
        "const a = [1].map((it) => it);",
        "const a = { get b() { return 1 } };",
        "const a = 1 + 2;",
        "const { a } = {};",
        "let a = 1;",
        "console.log(1);",
        "function f() {}",
        "import fs from 'node:fs';",
        "import './setup';",
        "const a = {;",
        &format!("const a = {}1{};", "(".repeat(5000), ")".repeat(5000)),
    ] {
        let text = format!("\n{code}\nexport default defineContract({{{CONTRACT}, steps: []}});");
        assert_refused(contract("a.contract.ts", &text), "a.contract.ts:2: ");
    }
    let doubling: String = (1..60)
        .map(|level| format!("const a{level} = a{} + a{0};", level - 1))
        .collect();
    assert_refused(
        contract("a.contract.ts", &format!("const a0 = 'lol';{doubling}")),
        "expand to more than",
    );
}

#[test]
fn a_contract_that_breaks_a_rule_is_refused() {
    let buy = "{task: 'buy', with: {item: 'a'}}";
    for (rest, expected) in [
        (
            "steps: [{expect: {screen: 'A'}}]".to_owned(),
            "must call at least one Task",
        ),
        (
            format!("steps: [{buy}, {{expect: {{screen: 'A', exists: 'B'}}}}]"),
            "exactly one of",
        ),
        (
            format!("steps: [{buy}, {{actor: 'b', expect: {{screen: 'A'}}}}]"),
            "unknown actor `b`",
        ),
        (
            format!("steps: [{buy}, {{expect: {{screen: 'A', eventually: {{timeoutMs: 0}}}}}}]"),
            "out of range",
        ),
        (
            format!("steps: [{buy}], actors: {{a: {{}}, b: {{}}}}"),
            "`session: isolated`",
        ),
        (
            format!("steps: [{buy}], criticality: 'urgent'"),
            "unknown criticality",
        ),
    ] {
        assert_refused(
            contract(
                "a.contract.ts",
                &format!("export default {{{CONTRACT}, {rest}}}"),
            ),
            expected,
        );
    }
}
