#include "config/formats/toml_parser.h"

/* Some malformed texts fail the library's assertions before they reach its own error messages. So
 * it is compiled here without them, where the shared library would end the process. */
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

namespace
{

template <typename... Values> std::string formatted(const char *format, Values... values)
{
    char text[32];
    std::snprintf(text, sizeof text, format, values...);
    return text;
}

std::string text_of(const toml::date &date)
{
    return formatted("%04d-%02d-%02d", date.year, date.month, date.day);
}

std::string text_of(const toml::time &time)
{
    const unsigned microseconds = time.nanosecond / 1000;
    return formatted("%02d:%02d:%02d", time.hour, time.minute, time.second) +
           (microseconds ? formatted(".%06u", microseconds) : "");
}

std::string text_of(const toml::date_time &moment)
{
    std::string text = text_of(moment.date) + "T" + text_of(moment.time);
    if (moment.offset) {
        const int minutes = std::abs(moment.offset->minutes);
        text += formatted("%c%02d:%02d", moment.offset->minutes < 0 ? '-' : '+', minutes / 60,
                          minutes % 60);
    }
    return text;
}

json_t *string_of(const std::string &text)
{
    return json_stringn_nocheck(text.data(), text.size());
}

struct converter {
    const toml_scalars &scalars;
    const toml::key *with_nul = nullptr; /* the tree has no such keys */

    /* toml++ sorts a table's keys, but their order in the file may count. */
    json_t *object_of(const toml::table &table)
    {
        std::vector<std::pair<const toml::key *, const toml::node *>> members;
        for (const auto &[key, value] : table)
            members.emplace_back(&key, &value);
        std::sort(members.begin(), members.end(), [](const auto &a, const auto &b) {
            return a.first->source().begin < b.first->source().begin;
        });
        json_t *object = json_object();
        for (const auto &[key, value] : members) {
            if (key->str().find('\0') != std::string::npos)
                with_nul = key;
            json_object_setn_new_nocheck(object, key->data(), key->length(), tree_of(*value));
        }
        return object;
    }

    json_t *tree_of(const toml::node &node)
    {
        switch (node.type()) {
        case toml::node_type::table:
            return object_of(*node.as_table());
        case toml::node_type::array: {
            json_t *array = json_array();
            for (const toml::node &item : *node.as_array())
                json_array_append_new(array, tree_of(item));
            return array;
        }
        case toml::node_type::integer:
            return scalars.integer(node.as_integer()->get());
        case toml::node_type::floating_point:
            return scalars.real(node.as_floating_point()->get());
        case toml::node_type::boolean:
            return json_boolean(node.as_boolean()->get());
        case toml::node_type::date:
            return string_of(text_of(node.as_date()->get()));
        case toml::node_type::time:
            return string_of(text_of(node.as_time()->get()));
        case toml::node_type::date_time:
            return string_of(text_of(node.as_date_time()->get()));
        default:
            return string_of(node.as_string()->get());
        }
    }
};

json_t *fail(const toml::source_region &place, std::string_view cause, json_error_t *fault)
{
    fault->line = static_cast<int>(place.begin.line);
    fault->column = static_cast<int>(place.begin.column);
    std::snprintf(fault->text, sizeof fault->text, "%.*s", static_cast<int>(cause.size()),
                  cause.data());
    return nullptr;
}

} // namespace

json_t *toml_parse(const char *text, size_t size, const toml_scalars *scalars, json_error_t *fault)
{
    try {
        const toml::table table = toml::parse(std::string_view(text, size));
        converter converter{*scalars};
        json_t *tree = converter.object_of(table);
        if (!converter.with_nul)
            return tree;
        json_decref(tree);
        return fail(converter.with_nul->source(), "a key may not hold a NUL", fault);
    } catch (const toml::parse_error &error) {
        return fail(error.source(), error.description(), fault);
    }
}
