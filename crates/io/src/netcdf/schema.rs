//! Flattens the groups of a file into one list of dimensions and one of columns.

use geomatern_data::Attributes;
use netcdf_reader::{NcAttribute, NcDimension, NcGroup, NcType, NcVariable};

use super::packing;
use crate::dataset::{Attribute, Column, Dimension, Kind, index_columns};
use crate::select::names;

#[derive(Default)]
pub(super) struct Schema {
    pub dimensions: Vec<Dimension>,
    /// A column for each of `variables`, and then one for each dimension that has no variable.
    pub columns: Vec<Column>,
    pub variables: Vec<NcVariable>,
    pub attributes: Attributes,
}

impl Schema {
    pub fn new(root: &NcGroup) -> Self {
        let texts = root.attributes.iter().filter_map(|a| Some((a.name.clone(), a.value.as_string()?)));
        let mut schema = Self { attributes: texts.collect(), ..Self::default() };
        schema.add_group(&mut vec![(String::new(), root)]);
        schema.drop_string_lengths();
        schema.columns.extend(index_columns(&schema.dimensions, &schema.columns));
        schema
    }

    /// Adds the last of `scopes`, which lists the groups from the root down, each with its path.
    fn add_group(&mut self, scopes: &mut Vec<(String, &NcGroup)>) {
        let Some((path, group)) = scopes.last().cloned() else { return };
        let is_readable = |v: &&NcVariable| v.dtype.is_primitive() || matches!(v.dtype, NcType::Enum { .. });
        for variable in group.variables.iter().filter(is_readable) {
            let dimensions =
                variable.dimensions.iter().map(|dimension| self.dimension(scopes, dimension)).collect();
            let kind = match variable.dtype {
                NcType::Char | NcType::String if names::is_usual(&variable.name, names::TIME) => Kind::Date,
                NcType::Char | NcType::String => Kind::Text,
                NcType::Float | NcType::Double => Kind::Real,
                _ if packing::is_packed(&variable.attributes) => Kind::Real,
                _ => Kind::Integer,
            };
            self.columns.push(Column {
                name: format!("{path}{}", variable.name),
                kind,
                dimensions,
                attributes: variable.attributes.iter().filter_map(attribute).collect(),
                rounded: kind == Kind::Real && variable.dtype != NcType::Double,
            });
            self.variables.push(variable.clone());
        }
        for child in &group.groups {
            scopes.push((format!("{path}{}/", child.name), child));
            self.add_group(scopes);
            scopes.pop();
        }
    }

    /// The index of a dimension. Groups repeat those that they inherit, so it belongs to the outermost.
    fn dimension(&mut self, scopes: &[(String, &NcGroup)], used: &NcDimension) -> usize {
        let declares =
            |group: &NcGroup| group.dimensions.iter().any(|d| d.name == used.name && d.size == used.size);
        let path = scopes.iter().find(|(_, group)| declares(group)).map_or("", |(path, _)| path);
        let size = Some(usize::try_from(used.size).unwrap_or(usize::MAX));
        let dimension = Dimension { name: format!("{path}{}", used.name), size };
        self.dimensions.iter().position(|known| *known == dimension).unwrap_or_else(|| {
            self.dimensions.push(dimension);
            self.dimensions.len() - 1
        })
    }

    /// The last dimension of characters is the length of a string, unless numbers lie along it too:
    /// then each character is a flag.
    fn drop_string_lengths(&mut self) {
        let (characters, others): (Vec<_>, Vec<_>) = self
            .columns
            .iter_mut()
            .zip(&self.variables)
            .partition(|(_, variable)| variable.dtype == NcType::Char);
        for (column, _) in characters {
            column.dimensions.pop_if(|last| others.iter().all(|(other, _)| !other.dimensions.contains(last)));
        }
    }
}

/// An attribute that unpacking does not use up.
pub(crate) fn attribute(NcAttribute { name, value }: &NcAttribute) -> Option<(String, Attribute)> {
    let text = value.as_string().map(|text| Attribute::Text(text.trim_end_matches('\0').to_owned()));
    let value = text.or_else(|| value.as_f64_vec().map(Attribute::Numbers))?;
    (!packing::is_applied(name)).then(|| (name.clone(), value))
}
