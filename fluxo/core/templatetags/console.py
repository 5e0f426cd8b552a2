from django import template

from fluxo.core import keys
from fluxo.core.console import markup
from fluxo.core.definitions.yaml_file import dump

register = template.Library()
for each in (markup.badge, markup.data, markup.link, markup.moment, markup.tone, keys.short):
    register.filter(each)
register.filter("yaml", dump)
