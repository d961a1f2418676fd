//! Finds the views that show a column in another order than the manual one, which is the only order the API gives.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::GitHub;
use super::boards::Named;
use super::graphql::{Connection, Conversation, Cursor, Question, parse};
use crate::core::text::same_name;
use crate::shell::adapters::forge::{ApiError, BoardRequest, SortedView};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct View {
    name: String,
    sort_by_fields: Option<Connection<Sort>>,
}

#[derive(Deserialize)]
struct Sort {
    field: Named,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    is_archived: bool,
    status: Option<Named>,
    value: Option<IgnoredAny>,
}

impl GitHub {
    /// The views that are sorted by a field which has a value on some card in `column`.
    pub fn sorted_views(&self, request: &BoardRequest, column: &str) -> Result<Vec<SortedView>, ApiError> {
        let mut conversation = Conversation::new(self);
        let Ok(project) = request.project_in(&conversation.ask_one(request.question())?)? else {
            return Ok(Vec::new());
        };
        let variables = vec![("board", project.id.as_str().into())];
        let answer = conversation.ask_one(Question { query: include_str!("queries/views.graphql"), variables })?;
        let mut sorted = Vec::new();
        for View { name, sort_by_fields } in parse::<Connection<View>>(&answer["views"])?.nodes.into_iter().flatten() {
            let sorts = sort_by_fields.into_iter().flat_map(|sorts| sorts.nodes).flatten();
            let fields = sorts.filter_map(|sort| sort.field.name);
            sorted.extend(fields.map(|field| SortedView { view: name.clone(), field: field.to_string() }));
        }
        for field in sorted.iter().map(|view| view.field.clone()).collect::<BTreeSet<_>>() {
            if !has_value(&mut conversation, &project.id, &field, column)? {
                sorted.retain(|view| view.field != field);
            }
        }
        Ok(sorted)
    }
}

fn has_value(conversation: &mut Conversation, board: &str, field: &str, column: &str) -> Result<bool, ApiError> {
    let in_column = |name: Arc<str>| same_name(&name, column);
    let counts = |item: Item| {
        !item.is_archived && item.value.is_some() && item.status.and_then(|status| status.name).is_some_and(in_column)
    };
    let mut cursor = Cursor::default();
    loop {
        let variables = vec![("board", board.into()), ("after", cursor.after.clone().into()), ("field", field.into())];
        let answer = conversation.ask_one(Question { query: include_str!("queries/values.graphql"), variables })?;
        let page: Connection<Item> = parse(&answer["items"])?;
        if page.nodes.into_iter().flatten().any(counts) {
            return Ok(true);
        }
        if !cursor.advance(page.page_info)? {
            return Ok(false);
        }
    }
}
