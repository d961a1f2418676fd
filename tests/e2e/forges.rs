//! One forge for each configuration and each state directory. None of this needs a Gitea to answer.

use std::fs;

use serde_json::{Value, json};

use crate::support::{APP, World, assert_says};

fn switch_to_gitea(world: &World) {
    world.set("github", Value::Null).unwrap();
    let (api, token) = (format!("{}/api/v1", world.github.url()), world.root().join("token"));
    world.set("gitea", json!({"author": "octo", "api_base": api, "token_file": token})).unwrap();
}

#[test]
fn a_state_directory_refuses_the_other_forge_and_is_not_even_upgraded() {
    let earlier = World::named("robot-army-");
    fs::create_dir_all(earlier.state_dir()).unwrap();
    fs::write(earlier.state_dir().join("state.db"), include_bytes!("../fixtures/state-v1.db")).unwrap();
    for world in [earlier, World::with(&[APP])] {
        let database = || fs::read(world.state_dir().join("state.db")).unwrap();
        let before = database();
        switch_to_gitea(&world);
        for line in ["status", "pause", "run --once", "onboard octo/app --yes"] {
            assert_says(world.exits(2, line).stderr, &["belongs to GitHub", "is for Gitea", "state_dir"]);
        }
        assert!(database() == before && world.github.requests().is_empty());
    }

    let world = World::named("robot-army-");
    switch_to_gitea(&world);
    world.ok("pause");
    world.set("gitea", Value::Null).unwrap();
    world.set("github.author", "octo").unwrap();
    assert_says(world.exits(2, "status").stderr, &["belongs to Gitea", "[gitea]"]);
}
