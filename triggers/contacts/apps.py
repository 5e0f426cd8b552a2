from django.apps import AppConfig


class ContactsConfig(AppConfig):
    name = "triggers.contacts"
