# Fills a fresh Redmine and serves it in one process, since booting is what takes time.
require File.expand_path('config/application')
Rails.application.config.before_initialize { |app| app.config.eager_load = false }
require File.expand_path('config/environment')

ActiveRecord::Base.connection.execute('PRAGMA journal_mode = WAL')
Setting.rest_api_enabled = '1'
Setting.notified_events = []
Setting.text_formatting = 'textile'
User.find_by_login('admin').update_column(:must_change_passwd, false)

Role.givable.sorted.second.add_permission!(:edit_own_issue_notes)
IssueCustomField.create!(name: '端末', field_format: 'string', is_for_all: true, trackers: Tracker.all)
IssueCustomField.create!(name: '発生バージョン', field_format: 'version', is_for_all: true, trackers: Tracker.all)
%w[atta owner stranger].each do |login|
  user = User.new(firstname: login.capitalize, lastname: 'Tester', mail: "#{login}@example.test", language: 'en')
  user.login = login
  user.password = ENV.fetch('PASSWORD')
  user.save!
  Token.create!(user: user, action: 'api').update_column(:value, "keyof#{login}")
end

run Rails.application
