# frozen_string_literal: true

# Writes down each example's result for trellis: a heading, then a line of JSON for each. It prints nothing.
module TrellisRSpec
  LONGEST_MESSAGE = 8000

  class << self
    # Takes the variable away, so that a runner that the examples start reports nothing.
    def start
      folder = ENV.delete('TRELLIS_TEST_REPORTS') or return
      @root = File.join(File.realpath(ENV.fetch('TRELLIS_TEST_ROOT')), '')
      @at = (Time.now.to_f * 1000).to_i
      @report = File.open(File.join(folder, "#{@at}-#{Process.pid}"), 'a')
      @report.sync = true
      @report.puts(%({"runner":"rspec","at":#{@at}}))
      RSpec::Core::Reporter.prepend(self)
      obey(File.join(folder, 'focus'))
    end

    def obey(focus)
      return unless File.exist?(focus)

      # Not before now, since Bundler may want another version of the library.
      require 'json'
      wanted = JSON.parse(File.read(focus, encoding: 'UTF-8'))
      RSpec.configuration.fail_fast = wanted['stops_early']
      names = wanted['tests'].map { |id| id.split('::', 2).last }
      edited = wanted.fetch('edited', {})
      # An example with no description gets one only as it runs.
      is_meant = lambda do |name, about|
        about[:description].to_s.empty? || names.include?(name) || edited.key?(id_of(about[:rerun_file_path], nil))
      end
      RSpec.configuration.filter_run_including(full_description: is_meant) unless names.empty?
    end

    def id_of(file, name)
      [File.expand_path(file).delete_prefix(@root), name].compact.join('::')
    end

    # Probes learn from this which file's example runs. What runs between examples belongs to none.
    def tell_probes(file)
      ENV['TRELLIS_TEST'] = file && id_of(file, nil) if ENV.key?('TRELLIS_PROBED')
    end

    def write(file, name, status, error = nil)
      tell_probes(nil)
      id = id_of(file, name)
      message = error ? error.message[0, LONGEST_MESSAGE] : ''
      @report.puts(%({"id":#{quote(id)},"status":"#{status}","message":#{quote(message)}}))
    rescue StandardError
      nil # The result is missing, and the verdict stays.
    end

    def quote(text)
      text = text.dup.force_encoding('UTF-8').scrub
      %("#{text.gsub(/["\\\x00-\x1f]/) { |letter| format('\u%04x', letter.ord) }}")
    end
  end

  { example_passed: 'passed', example_failed: 'failed', example_pending: 'skipped' }.each do |event, status|
    define_method(event) do |example|
      TrellisRSpec.write(example.metadata[:rerun_file_path], example.full_description, status, example.exception)
      super(example)
    end
  end

  def example_started(example)
    TrellisRSpec.tell_probes(example.metadata[:rerun_file_path])
    super
  end

  def notify_non_example_exception(error, context)
    file = context[/while loading (.+)\.$/, 1]
    TrellisRSpec.write(file, nil, 'not_loaded', error) if file
    super
  end
end

TrellisRSpec.start
