from django import template

from fluxo.console import markup
from fluxo.core.definitions.yaml_file import dump
from fluxo.db import keys

register = template.Library()
for each in (markup.badge, markup.data, markup.link, markup.moment, markup.tone, keys.short):
    register.filter(each)
register.filter("yaml", dump)
