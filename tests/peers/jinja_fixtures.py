"""Writes small templates, and what transformers' Jinja makes of them, for tests/unit/jinja.cpp.

Usage: jinja_fixtures.py. Needs transformers and jinja2.
"""

import json
from pathlib import Path

from transformers.utils.chat_template_utils import _compile_jinja_template

VARIABLES = {
    "word": "n\u00e9\u4e16\U0001f600z",
    "padded": "\u00a0\u2003\x1f a\u200b \x85\n",
    "odd": "'\"\\\n\t\b\x00\x7f\u00ad\u2028\U000e0001<&>",
    "code": "{{ 1 + 1 }}{% if x %}{# y #}",
    "numbers": [0, -7, 1.0, 0.1, 1e16, 1e15, 1e-4, 1e-5, -0.0, 2**64, 2**63, -(2**70), True, None],
    "tool": {"z": [1, {"k": []}], "a": {}, "items": "\u00e9"},
    "chat": [{"role": "user", "content": "a"}, {"role": "assistant", "content": ""}, {"role": "user"}],
}

TEMPLATES = [
    # White space.
    "a\n  {% if true %}\n  b\n\t{% endif %}\n  {{ 1 }}\n c {% if true %} d {% endif %} \n\n",
    "a \n {%- if true -%} \n b \n {{- 1 -}} \n c {#- x -#} d\n  {# x #}\ne {% endif %}",
    "  {%+ if true +%}\nb\r\nc\r  {% endif %}  {% if true %}d{% endif %}\r\n",
    "{{ 1 }}  {% if true %}\n  {% endif %}{ } }} %} {{ '}} %}' }}{{ {'a': {'b': 1}} }}",
    # Literals.
    r"""{{ 'a\n\t\\\'\q\x41\u00e9\U0001f600\101\0' "b" }}{{ [True, false, None, none, 1.50, (1,), (), (1, 2),] }}""",
    # Precedence and arithmetic.
    "{{ 1 + 2 * 3 - 4 }} {{ -7 // 2 }} {{ -7 % 2 }} {{ 7 % -2 }} {{ 1 ~ 2 * 3 }} {{ true + 1 }} {{ [1] + [2] }}",
    "{{ '<' + padded | trim + '>' }} {{ not chat | length == 1 }} {{ not nothing is defined }} {{ -1 | string }}",
    "{{ 0 or 'a' }} {{ 'a' and [] }} {{ 1 if 0 }}|{{ 1 if 0 else 2 if 0 else 3 }} {{ 0 and nothing.x }}",
    "{{ 1 < 2 <= 2 > 1 }} {{ 3 > 2 > 2 }} {{ 'z' < word[1] }} {{ 1 == 1.0 == true }} {{ '' != false }}",
    "{{ [1] == (1,) }} {{ {'a': 1, 'b': 2} == {'b': 2, 'a': 1} }} {{ nothing == other }} {{ nothing == none }}",
    "{{ 'z' in word }} {{ 'z' not in tool }} {{ 1 in [true] }} {{ 1 in nothing }} {{ '' in '' }} {{ 1 in tool }}",
    # Code points.
    "{{ word | length }} {{ word[3] }} {{ word[-3:] }} {{ word[::-2] }} {{ word[9] }} {{ word | list }}",
    "{{ padded.strip() }}|{{ padded.lstrip() }}|{{ padded.rstrip() }}|{{ word.strip('z\u00e9n\u4e17') }}",
    "{{ 'a,b,,c'.split(',') }} {{ 'a--b--c'.split('--', 1) }} {{ ''.split(',') }} {{ 'aaa'.replace('aa', 'b') }}",
    "{{ word.startswith(('x', 'n')) }} {{ word.endswith('n') }} {{ word | replace('z', '') | reverse }}",
    "{{ code }}{{ code | trim ~ code }}",
    # Printing.
    "{{ numbers }} {{ numbers | tojson }} {{ [odd, \"'\", '\"', word] }} {{ none | trim }}",
    "{{ odd | tojson }} {{ odd | tojson(ensure_ascii=true) }} {{ tool }} {{ tool | tojson }}",
    "{{ tool | tojson(indent=2) }} {{ tool | tojson(separators=(',', ':'), sort_keys=true) }}",
    # Subscripts and what is undefined.
    "{{ numbers[1:3] }} {{ numbers[-99:1] }} {{ numbers[3:0:-1] }} {{ numbers[5:2] }} {{ chat.0.role }}",
    "{{ chat[2].content }}|{{ chat[7] }}|{{ none.x }}|{{ word.role }}|{{ tool['items'] }}|{{ nothing | length }}",
    "{{ tool.get('a') }} {{ tool.get('b') }} {{ tool.get('b', 1) }} {{ nothing | default('d') }} {{ 0 | default(1) }}",
    "{% for x in [nothing, none, true, 1, 1.5, '', [], {}] %}{{ [x is defined, x is none, x is true, x is boolean, "
    "x is integer, x is float, x is number, x is string, x is sequence, x is iterable, x is mapping, not x] }}"
    "{% endfor %}{{ strftime_now is defined }} {{ 0 is false }} {{ 1 is eq 1 }} {{ 1 is not in [1] }}",
    # Loops and scopes.
    "{% for x in 'ab' %}{{ [loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first, loop.last] }}"
    "{% for y in range(2) %}{{ loop.index }}{% endfor %}{{ loop.length }}{{ loop.previtem }}{{ loop.nextitem }}"
    "{% endfor %}{{ x }}",
    "{% set n = 1 %}{% for x in range(3) %}{{ n }}{{ m }}{% set n = n + 1 %}{% set m = 1 %}{{ n }}{% endfor %}{{ n }}",
    "{% set s = namespace(n=0) %}{% set t = s %}{% for x in range(9, 0, -2) %}{% if x == 7 %}{% continue %}"
    "{% elif x == 1 %}{% break %}{% else %}{% set t.n = s.n + x %}{% endif %}{% endfor %}{{ s.n }}",
    "{% if true %}{% set chat = chat[1:] %}{% endif %}{{ chat | length }}{% for x in nothing %}x{% endfor %}",
    "{% for k, v in tool | items %}{{ k }}{{ v }}{% endfor %}{% for k in tool %}{{ k }}{% endfor %}"
    "{{ tool.items() | list }}{{ tool.keys() | join('-') }}{{ tool.values() | last }}{{ tool | first }}",
    "{% for x in [1] %}{{ word }}{{ code }}{% endfor %}{% set word = 1 %}{% if 1 %}{% set code = 1 %}{% endif %}",
    "{% set n = 1 %}{% generation %}\n{% set n = 2 %}{{ n }}{% endgeneration %}{{ n }}",
    "{{ ['a', 'b', 1] | reject('equalto', 'b') | join(', ') }} {{ [0, 1] | select | list }} {{ not [0] | select }}"
    "{{ chat | selectattr('role', 'eq', 'user') | list | count }} {{ chat | rejectattr('content') | first }}",
    # These fail.
    "{{ nothing.x }}",
    "{{ 'a' + nothing }}",
    "{{ 'a' + none }}",
    "{{ 'a' + 1 }}",
    "{{ 1 // 0 }}",
    "{{ 1 < 'a' }}",
    "{{ 1 in 'a' }}",
    "{{ none | length }}",
    "{{ nothing | tojson }}",
    "{{ [1] | select | length }}",
    "{{ tool[1:] }}",
    "{{ chat.strip() }}",
    "{{ range(100001) | length }}",
    "{% for x in none %}{% endfor %}",
    "{% for a, b in [[1]] %}{% endfor %}",
    "{% set tool.a = 1 %}",
    "{% break %}",
    "{% if true %}",
    "{% endif %}",
    "{{ 1 +}}",
    "{{ 'a }}",
    "{# a",
]


def rendered(template: str) -> str | None:
    try:
        return str(_compile_jinja_template(template).render(**VARIABLES))
    except Exception:
        return None


if __name__ == "__main__":
    lines = [VARIABLES, *([template, rendered(template)] for template in TEMPLATES)]
    path = Path(__file__).resolve().parent.parent / "fixtures/data/jinja.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
