//! Help, colour and the log.

use crate::harness::*;

#[test]
fn each_commands_help_has_an_example_and_only_its_options() {
    for (command, has, lacks) in [
        ("explain", "--from", "--strict"),
        ("apply", "--set-hostname", "--strict"),
        ("pre-start", "--timeout", "--set-hostname"),
        ("print", "--node-ip", "--set-hostname"),
        ("check", "--kubeconfig", "--yes"),
        ("repair", "--yes", "--strict"),
        ("audit", "--reports", "--from"),
        ("reset", "--root", "--name"),
        ("uninstall", "--force", "--cloud"),
        ("generate cloud-init", "--installer", "--timeout"),
        ("generate man", "--help", "--from"),
    ] {
        Machine::new("host")
            .run(&format!("{command} --help"))
            .ok()
            .prints("Examples:")
            .prints(has)
            .lacks(lacks);
    }
}

#[test]
fn an_option_that_has_no_effect_is_accepted_and_named() {
    let machine = Machine::new("host");
    machine.run("reset --name x").ok().logs("does not use --name");
    machine
        .run("generate cloud-init --url http://a.example --timeout 5m")
        .ok()
        .logs("does not use --timeout");
}

#[test]
fn colour_is_for_terminals_and_obeys_no_color() {
    let mut machine = Machine::new("not_valid");
    machine.run("apply").exits(4).lacks("\x1b");
    machine.env.insert("CLICOLOR_FORCE", "1".into());
    machine.run("apply").logs("\x1b[31merror");
    machine.env.insert("NO_COLOR", "1".into());
    machine.run("apply").lacks("\x1b");
}

#[test]
fn the_log_shows_each_request_retry_and_file() {
    let (aws, mut machine) = custom_domain();
    machine.register(PDN);
    aws.fail("instance-id", Reply::page(503), 1);
    machine.env.insert("RUST_LOG", "trace".into());
    let run = machine.run("explain -vvv");
    run.ok()
        .logs("debug: PUT http://")
        .logs("HTTP 503")
        .logs("retrying in")
        .logs("debug: read /etc/default/kubelet");
    machine.run("explain").lacks("debug:");
}

#[test]
fn the_variable_for_the_log_can_say_no() {
    for (value, is_on) in
        [("no", false), ("0", false), ("False", false), ("1", true), ("yes", true)]
    {
        let mut machine = Machine::new("host");
        machine.env.insert("KUBE_NODENAME_VERBOSE", value.into());
        assert_eq!(machine.run("print name").stderr.contains("debug: "), is_on, "{value}");
    }
}
