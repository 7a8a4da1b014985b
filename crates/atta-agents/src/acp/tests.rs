use super::*;

/// Returns the message that atta sends in reply, or null.
fn reply(acp: &mut Acp, message: Value) -> Value {
    acp.read_line(&message.to_string()).reply.map(|line| serde_json::from_str(&line).unwrap()).unwrap_or_default()
}

fn update(acp: &mut Acp, update: Value) {
    assert!(reply(acp, json!({"method": "session/update", "params": {"update": update}})).is_null());
}

/// Answers the first two requests, and returns the third.
fn open(model: &str, session: Value) -> (Acp, Value) {
    let mut acp = Acp { model: model.into(), prompt: "Work".into(), checkout: "/work".into(), ..Acp::default() };
    let new = reply(&mut acp, json!({"id": 1, "result": {}}));
    assert_eq!(
        new,
        json!({"jsonrpc": "2.0", "id": 2, "method": "session/new", "params": {"cwd": "/work", "mcpServers": []}})
    );
    let next = reply(&mut acp, json!({"id": 2, "result": session}));
    (acp, next)
}

#[test]
fn an_agent_that_strays_from_the_schema_is_still_understood() {
    let (mut acp, prompt) = open("", json!({"sessionId": "s"}));
    assert_eq!(prompt["params"], json!({"sessionId": "s", "prompt": [{"type": "text", "text": "Work"}]}));
    update(&mut acp, json!({"sessionUpdate": "something_new"}));
    update(&mut acp, json!({"sessionUpdate": "tool_call"}));
    update(&mut acp, json!({"sessionUpdate": "usage_update", "cost": {"amount": 0.5, "currency": "USD"}}));
    for text in ["{\"verdict\":", " \"done\"}"] {
        update(&mut acp, json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    }
    assert_eq!(acp.read_line("a log line").transcript, "a log line");
    assert_eq!(reply(&mut acp, json!({"id": "x", "method": "fs/read_text_file"}))["error"]["code"], -32601);
    reply(&mut acp, json!({"id": 4, "result": {"stopReason": "end_turn", "usage": {"inputTokens": 7}}}));
    let (usage, whole) = acp.usage();
    assert_eq!((usage[0].input, usage[0].usd, whole, acp.used_tools), (Some(7), Some(0.5), true, true));
    assert_eq!(acp.finish(Ending::HungAfterResult, "").unwrap(), json!({"verdict": "done"}));
}

#[test]
fn an_unknown_stop_reason_fails_the_step_and_keeps_the_usage() {
    let (mut acp, _) = open("", json!({"sessionId": "s"}));
    reply(&mut acp, json!({"id": 4, "result": {"stopReason": "tired", "usage": {"inputTokens": 7}}}));
    assert!(acp.finish(Ending::HungAfterResult, "").unwrap_err().message.contains("tired"));
    assert_eq!(acp.usage().0[0].input, Some(7));
}

#[test]
fn the_model_is_selected_in_the_way_that_the_agent_offers() {
    let option =
        json!({"id": "m", "name": "M", "category": "model", "type": "select", "currentValue": "a", "options": []});
    let (_, set) = open("b", json!({"sessionId": "s", "configOptions": [option]}));
    assert_eq!(set["params"], json!({"sessionId": "s", "configId": "m", "value": "b"}));
    assert_eq!(open("a", json!({"sessionId": "s", "configOptions": [option]})).1["method"], "session/prompt");
    let (mut acp, set) = open("b", json!({"sessionId": "s", "models": {"currentModelId": "a"}}));
    assert_eq!(set["method"], "session/set_model");
    reply(&mut acp, json!({"id": 3, "error": {"code": -32000, "message": "Log in"}}));
    assert_eq!(acp.finish(Ending::HungAfterResult, "").unwrap_err().kind(), FailureKind::Credential);
}

#[test]
fn only_an_unconfined_reading_role_is_refused_an_edit() {
    let options = ["ask_later", "allow_always", "allow_once", "reject_always"]
        .map(|kind| json!({"optionId": kind, "kind": kind}));
    for (refuses_edits, kind, chosen) in
        [(false, "edit", "allow_once"), (true, "read", "allow_once"), (true, "edit", "reject_always")]
    {
        let params = json!({"toolCall": {"kind": kind}, "options": options});
        let asked = json!({"id": 0, "method": "session/request_permission", "params": params});
        let answer = reply(&mut Acp { refuses_edits, ..Acp::default() }, asked);
        assert_eq!(answer["result"], json!({"outcome": {"outcome": "selected", "optionId": chosen}}));
    }
}

#[test]
fn a_steer_cancels_the_turn_once_and_starts_another_in_the_same_session() {
    let (mut acp, _) = open("", json!({"sessionId": "s"}));
    let cancel: Value = serde_json::from_str(&acp.steer("One.".into()).unwrap()).unwrap();
    assert_eq!((&cancel["method"], &cancel["params"]["sessionId"]), (&json!("session/cancel"), &json!("s")));
    assert_eq!(acp.steer("Two.".into()).unwrap(), "");
    let next = reply(&mut acp, json!({"id": 4, "result": {"stopReason": "cancelled"}}));
    assert_eq!(next["params"], json!({"sessionId": "s", "prompt": [{"type": "text", "text": "One.\n\nTwo.\n\n"}]}));
    assert!(acp.read_line(&json!({"id": 4, "result": {"stopReason": "end_turn"}}).to_string()).finished);
}
