# Fills a fresh Redmine and serves it in one process, since booting is what takes time.
require File.expand_path('config/application')
Rails.application.config.before_initialize { |app| app.config.eager_load = false }
require File.expand_path('config/environment')

ActiveRecord::Base.connection.execute('PRAGMA journal_mode = WAL')
Setting.rest_api_enabled = '1'
Setting.notified_events = []
Setting.text_formatting = 'textile'
User.find_by_login('admin').update_column(:must_change_passwd, false)

project = Project.create!(name: 'Shop', identifier: 'shop', is_public: true, trackers: Tracker.all)
project.issue_categories.create!(name: ENV.fetch('LABEL'))
manager, developer = Role.givable.sorted.to_a
developer.add_permission!(:edit_own_issue_notes)
{ 'atta' => developer, 'owner' => manager, 'stranger' => nil }.each do |login, role|
  user = User.new(firstname: login.capitalize, lastname: 'Tester', mail: "#{login}@example.test", language: 'en')
  user.login = login
  user.password = ENV.fetch('PASSWORD')
  user.save!
  Token.create!(user: user, action: 'api').update_column(:value, "keyof#{login}")
  Member.create!(project: project, principal: user, roles: [role]) if role
end

run Rails.application
