//! A scenario as a few lines of TOML, with every default left out.

use serde::Serialize;
use toml_edit::{DocumentMut, Item, TableLike};

use super::{ProxySettings, Scenario, Step, ToolSpec};

impl Scenario {
    pub fn to_toml(&self) -> String {
        let mut document = document(self);
        let proxy = Some(ProxySettings::default());
        let mut defaults = self::document(&Self { proxy, ..Self::new(0) });
        defaults.remove("version");
        prune(document.as_table_mut(), defaults.as_table());
        // Even an empty one says that the proxy is played.
        if self.proxy.is_some() && !document.contains_key("proxy") {
            document["proxy"] = toml_edit::table();
        }
        let (step, tool) = (self::document(&Step::default()), self::document(&ToolSpec::default()));
        for (key, item) in document.iter_mut() {
            let value = std::mem::take(item);
            *item = match value.into_table() {
                Ok(table) => Item::Table(table),
                Err(value) if key != "step" => value,
                Err(value) => {
                    value.into_array_of_tables().map_or_else(|none| none, Item::ArrayOfTables)
                }
            };
            for table in
                item.as_array_of_tables_mut().into_iter().flat_map(|steps| steps.iter_mut())
            {
                prune(table, step.as_table());
                let tools = table.get_mut("tools").and_then(Item::as_array_mut);
                let tools = tools.into_iter().flat_map(|tools| tools.iter_mut());
                for call in tools.filter_map(|call| call.as_inline_table_mut()) {
                    prune(call, tool.as_table());
                }
            }
        }
        document.to_string()
    }
}

fn document(value: &impl Serialize) -> DocumentMut {
    toml_edit::ser::to_document(value).expect("every part of a scenario has a TOML form")
}

fn prune(table: &mut dyn TableLike, defaults: &dyn TableLike) {
    for (key, default) in defaults.iter() {
        let Some(item) = table.get_mut(key) else { continue };
        if item.to_string() == default.to_string() {
            table.remove(key);
        } else if let (Some(inner), Some(default)) =
            (item.as_table_like_mut(), default.as_table_like())
        {
            prune(inner, default);
        }
    }
}
