from modeltranslation.translator import translator

from tests.hosts.projects.common.models import Article

translator.register(Article, fields=["title"])
