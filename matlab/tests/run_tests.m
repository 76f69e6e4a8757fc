function run_tests(command)
%RUN_TESTS Tests in Octave what ambfunc.selftest does not. COMMAND is the built `ambfunc`.
%   It writes into the working folder.
    tests = {@shapes_and_classes, @names_and_values, @axes_and_targets, @cubes, @ambgfun_forms, ...
             @ambgfun_draws, @files, @() recordings(command), @refusals, @warnings, @matching, ...
             @home_folder, @inputs_stay_and_results_are_apart, @a_failed_selftest_is_an_error, ...
             @help_pages};
    for test = tests
        test{1}();
    end
    fprintf('test result: Octave. %d passed\n', numel(tests));
end

function z = noise(varargin)
    z = complex(randn(varargin{:}), randn(varargin{:}));
end

function amb = by_definition(ref, surv)
    % 8 blocks of 16 samples, and 5 lags.
    snap_shot = zeros(7, 5);
    for b = 1:7
        n = 16 * (b - 1) + (1:16);
        for k = 0:4
            snap_shot(b, k + 1) = sum(double(surv(n + k))(:) .* conj(double(ref(n))(:)));
        end
    end
    amb = fftshift(fft(snap_shot, 8, 1), 1);
end

function [amb, doppler, lag, info] = small_caf(ref, surv, varargin)
    [amb, doppler, lag, info] = ambfunc.caf(ref, surv, 'Nblock', 8, 'Ncell', 5, varargin{:});
end

function assert_near(got, want, type)
    assert(class(got), type);
    assert(size(got), size(want));
    tolerance = struct('single', 2e-6, 'double', 1e-13).(type);
    assert(norm(double(got(:)) - want(:)) <= tolerance * norm(want(:)));
end

function cubes()
    cube = noise(24, 10, 4, 3);
    axes = {'Dims', 'samples,chirps,rx,frames'};
    maps = fftshift(fft(filter([1, -1], 1, fft(cube - mean(cube, 1)), [], 2), [], 2), 2);
    steps = [axes, {'RemoveDc', true, 'MTI', [1, -1]}];
    assert_near(ambfunc.rangeDoppler(cube, steps{:}), maps, 'double');
    assert_near(ambfunc.rangeDoppler(cube, steps{:}, 'Sum', 'both'), ...
                sum(sum(abs(maps) .^ 2, 3), 4), 'double');
    factors = noise(1, 1, 4);
    assert_near(ambfunc.rangeDoppler(cube, steps{:}, 'Angles', 8, 'Calibration', factors), ...
                fftshift(fft(maps .* factors, 8, 3), 3), 'double');
    symbols = noise(24, 10) + 5;
    assert_near(ambfunc.rangeDoppler(cube(:, :, 1), 'Symbols', symbols), ...
                fftshift(fft(ifft(cube(:, :, 1) ./ symbols), [], 2), 2), 'double');

    [n, chirp, antenna] = ndgrid(0:63, 0:31, 0:3);
    echo = exp(2i * pi * (10 * n / 64 + 3 * chirp / 32 - antenna / 4)) + noise(64, 32, 4);
    [maps, ~, ~, info] = ambfunc.rangeDoppler(echo, axes{:});
    targets = ambfunc.detect(maps, info, 'Pfa', 1e-10);
    assert([targets.row, targets.col], [11, 20]);
    assert(targets.bearing_deg, -30, 1.5);
end

function shapes_and_classes()
    [x, y] = deal(noise(128, 1), noise(128, 1));
    cases = {
        x.', y, 'double'; real(x), y.', 'double'; single(x), y, 'single'
        single(real(x)), single(real(y)), 'single'; real(x) > 0, y, 'single'
        1:128, y, 'double'; sparse(x), y, 'double'
    };
    for type = {'int8', 'uint8', 'int16', 'uint16', 'int32', 'uint32', 'int64', 'uint64'}
        cases(end + 1, :) = {cast(100 * real(x), type{1}), y, 'single'};
    end
    for each = cases.'
        assert_near(small_caf(each{1:2}), by_definition(full(each{1}), each{2}), each{3});
    end
    pages = small_caf([x, y], [y, x], 'BlockLen', 16);
    assert_near(pages, cat(3, by_definition(x, y), by_definition(y, x)), 'double');
    warning('off', 'ambfunc:real_input', 'local');
    assert_near(ambfunc.doppler(eye(300)), fftshift(fft(full(eye(300)), 512), 1), 'double');
    assert(size(ambfunc.cancel(x, y.', 'Taps', 2)), [1, 128]);
    assert(size(ambfunc.cancel(x.', y, 'Taps', 2)), [128, 1]);
    assert(size(ambfunc.cancel([x, y], [y, x], 'Taps', 2)), [128, 2]);
end

function names_and_values()
    [x, y] = deal(noise(128, 1), noise(128, 1));
    want = by_definition(x, y);
    assert_near(ambfunc.caf(x, y, 'BLOCKLEN', int8(16), 'ncell', 5, 'Window', []), want, 'double');
    assert_near(small_caf(x, y, 'Values', 'DB'), 20 * log10(abs(want)), 'double');
    assert_near(small_caf(x, y, 'doppler-dim', 2, 'Precision', 'single'), want.', 'single');
    assert(small_caf(x, y, 'Values', 'magnitude', 'Above', 15), abs(want) > 15);
    centred = by_definition(x - mean(x), y - mean(y));
    assert_near(small_caf(x, y, 'RemoveDc', true), centred, 'double');
    assert_near(small_caf([1; x], [1; y], 'Start', 1), want, 'double');
    [~, ~, ~, info] = small_caf(single(x), y, 'Check', true);
    assert(info.check_error > 0 && info.check_error < 2e-6);
end

function axes_and_targets()
    ref = noise(64 * 64, 1);
    surv = circshift(ref, 11) .* exp(2j * pi * 50 * (0:4095).' / 4e4) + noise(4096, 1);
    [amb, doppler, lag, info] = ambfunc.caf(ref, surv, 'Nblock', 64, 'Ncell', 40, ...
        'FirstLag', -4, 'SampleRate', 4e4, 'Values', 'db', 'Window', 'Hann');
    assert(doppler, (-32:31).' * 4e4 / 4096, 1e-9);
    assert(lag, (-4:35).');
    assert(info.range_m, lag * 299792458 / 4e4, 1e-6);
    assert(info.device, 'cpu');
    targets = ambfunc.detect(amb, info, 'Pfa', 1e-12);
    assert(amb(targets.row(1), targets.col(1)), max(amb(:)));
    assert([targets.frame(1), lag(targets.col(1)), targets.doppler_hz(1)], [1, 11, 50], 0.5);
    assert(isnan(targets.range_rate_mps(1)));
    none = ambfunc.detect(ones(64), 'Values', 'power');
    assert(size(none.row), [0, 1]);

    [map, doppler, bins, info] = ambfunc.rangeDoppler(noise(16, 8), 'PRF', 800, ...
        'SampleRate', 1e6, 'SweepSlope', 1e12);
    assert({size(map), doppler, bins}, {[16, 8], (-400:100:300).', (0:15).'});
    assert(info.range_m, bins * 1e6 / 16 / 1e12 * 299792458 / 2, 1e-9);
end

function ambgfun_forms()
    [afmag, delay, doppler] = ambfunc.ambgfun([1, 1i], 4, 2, 'cut', '2d');
    assert({delay, doppler}, {[-0.25, 0, 0.25], -2:1});
    assert_near(afmag, [0.5 + 0 * doppler; cos(pi * doppler / 4); 0.5 + 0 * doppler].', 'double');
    [cut, shifts] = ambfunc.ambgfun([1; 1i], 4, 1, 'Cut', 'Delay');
    assert({cut, shifts}, {afmag(:, 2), doppler}, 1e-14);
    [cut, delays] = ambfunc.ambgfun([1, 1i], 4, 2, 'Cut', 'Doppler', 'CutValue', [0, 1]);
    assert({cut, delays}, {afmag(3:4, :), delay}, 1e-14);

    x = [noise(24, 1); zeros(8, 1)];
    y = circshift(x, 3) .* exp(2j * pi * 4 * (0:31).' / 64);
    [afmag, delay, doppler] = ambfunc.ambgfun(x, y, 64, [2, 2]);
    [row, col] = find(afmag == max(afmag(:)));
    assert([delay(col), doppler(row)], [-3 / 64, -4]);
end

function tidy = stand_ins(varargin)
    % Functions, by name and text, that hide others until TIDY is cleared.
    folder = tempname(pwd());
    mkdir(folder);
    for i = 1:2:nargin
        file = fopen(fullfile(folder, [varargin{i}, '.m']), 'w');
        fprintf(file, 'function y = %s(varargin)\n%s\nend\n', varargin{i:i + 1});
        fclose(file);
    end
    warning('off', 'Octave:shadowed-function', 'local');
    addpath(folder);
    tidy = onCleanup(@() rmpath(folder));
end

function ambgfun_draws()
    tell = @(name) sprintf('printf("%s%%s ", mat2str(cellfun(@rows, varargin)));', name);
    tidy = stand_ins('plot', tell('plot'), 'contour', tell('contour'), 'xlabel', '', 'ylabel', '');
    assert(evalc('ambfunc.ambgfun([1, 1i], 4, 2)'), 'contour[1 1 4] ');
    assert(evalc('ambfunc.ambgfun([1, 1i], 4, 2, "Cut", "Delay")'), 'plot[1 4] ');
    assert(evalc('ambfunc.ambgfun([1, 1i], 4, 2, "Cut", "Doppler")'), 'plot[1 3] ');
end

function files()
    saved = struct('pages', single(noise(2, 3, 4, 2)), 'counts', int16([1, -2; 3, 4]), ...
                   'mask', [true, false], 'one', 2i, 'none', zeros(0, 3));
    save('-v7', 'größe ×.mat', '-struct', 'saved');
    for name = fieldnames(saved).'
        got = ambfunc.read(['größe ×.mat:', name{1}]);
        assert(got, saved.(name{1}));
        assert(class(got), class(saved.(name{1})));
    end
    file = fopen('dump.bin', 'w');
    fwrite(file, 1:12, 'single');
    fclose(file);
    cells = single(complex(1:2:11, 2:2:12));
    assert(ambfunc.read('dump.bin', 'Format', 'cf32', 'Shape', [2, 3]), reshape(cells, 2, 3));
    assert(ambfunc.read('dump.bin', 'Format', 'cf32', 'NumChannels', 2, 'Start', 1, 'Count', 1), ...
           cells(3:4));
    assert(strncmp(evalc('ambfunc.compare(eye(2), eye(2))'), 'match: 2×2', 11));
    assert(ambfunc.compare(cells, 1.001 * cells, 'Tol', 1e-2));
    assert(~ambfunc.compare(cells, 1.001 * cells));
end

function home_folder()
    dlmwrite('at home.txt', [1; 2]);
    home = getenv('HOME');
    restore = onCleanup(@() setenv('HOME', home));
    setenv('HOME', pwd);
    assert(ambfunc.read('~/at home.txt'), [1; 2]);
end

function matching()
    [ref, surv] = deal(noise(128, 1), noise(128, 1));
    want = abs(by_definition(ref, surv));
    [settings, report] = ambfunc.match(want, 'caf', ref, surv, 'Nblock', 8);
    assert(settings, {'Ncell', 5, 'Values', 'magnitude'});
    assert_near(eval(strsplit(report.text, "\n"){2}), want, 'double');
    [~, report] = ambfunc.compare(abs(by_definition(surv, ref)), want, 'caf', ref, surv);
    assert(report.causes, {'swapped-signals'});
end

function recordings(command)
    run = @(line) assert(system(sprintf('"%s" %s > log 2>&1', command, line)), 0);
    run('simulate -o scene');
    run('radar scene/scene.sigmf-meta --max-doppler 200 --max-range 30k --detections t.csv');
    want = csvread('t.csv', 1, 0);
    assert(rows(want) >= 2);

    warning('off', 'ambfunc:unused_samples', 'local');
    name = 'scene/scene.sigmf-meta';
    limits = {'MaxDoppler', 200, 'MaxRange', 30e3};
    [x, facts] = ambfunc.read(name);
    assert(size(x), [facts.samples, 2]);
    [from_file, info, maps] = ambfunc.radar(name, limits{:}, 'Channels', [1, 2]);
    assert(size(maps, 1:3), [numel(info.doppler_hz), numel(info.lag), info.frames]);
    [from_arrays, ~, same_maps] = ambfunc.radar(x(:, 1), x(:, 2), limits{:}, ...
        'SampleRate', facts.sample_rate, 'Carrier', facts.carrier);
    assert_near(maps, double(same_maps), 'single');
    for targets = [from_file, from_arrays, ambfunc.radar([name, ':0'], [name, ':1'], limits{:})]
        assert([targets.frame, targets.row, targets.col], want(:, 1:3) + 1);
        assert(targets.snr_db, want(:, 4), 0.01);
    end
end

function refuses(kind, words, call, varargin)
    try
        [~] = feval(['ambfunc.', call], varargin{:});
    catch refusal
        assert(strcmp(refusal.identifier, ['ambfunc:', kind]) ...
               && ~isempty(strfind(refusal.message, words)), ...
               '%s, expected "%s": [%s] %s', call, words, refusal.identifier, refusal.message);
        return
    end
    error('%s was not refused for %s', call, words);
end

function refusals()
    x = noise(128, 1);
    invalid = @(varargin) refuses('invalid_input', varargin{:});
    for bad = {'text', {1}, struct('a', 1), @sin, [], containers.Map(), ones([ones(1, 8), 2])}
        invalid('ref', 'caf', bad{1}, x);
        invalid('surv', 'cancel', x, bad{1}, 'Taps', 2);
        invalid('snap_shot', 'doppler', bad{1});
        invalid('echo', 'rangeDoppler', bad{1});
        invalid('map', 'detect', bad{1});
        invalid('want', 'compare', x, bad{1});
        invalid('x', 'ambgfun', bad{1}, 1, 1);
    end
    for bad = {-1, 2.5, NaN, Inf, 1i, [1, 2], eye(300), 'many', '', ['a'; 'b'], {8}, ['8', char(0)]}
        invalid('''Nblock''', 'caf', x, x, 'Nblock', bad{1});
    end
    for bad = {0, -1, NaN, Inf, 1i, [], [1, 2], {1}}
        invalid('Fs', 'ambgfun', x, bad{1}, 1);
        invalid('PRF', 'ambgfun', x, 1, bad{1});
    end
    for call = {'caf', 'snapshots', 'doppler', 'rangeDoppler', 'exact', 'cancel', 'detect', ...
                'radar', 'compare'}
        invalid('is missing', call{1});
    end
    invalid('surv is missing', 'caf', x);
    invalid('''Nblock'' has no value', 'caf', x, x, 'Nblock');
    invalid('name is expected', 'caf', x, x, 8, 5);
    invalid('''Nblok%s'' is not one of', 'caf', x, x, 'Nblok%s', 8);
    invalid('''Window''', 'caf', x, x, 'Window', 'hamm');
    invalid('''Device''', 'caf', x, x, 'Device', 'gpu');
    invalid('''SampleRate''', 'caf', x, x, 'MaxRange', 1e3);
    invalid('''DopplerHz''', 'exact', x, x, 'SampleRate', 1);
    invalid('''Taps''', 'cancel', x, x);
    invalid('''Batches''', 'cancel', x, x, 'Taps', 2, 'Batches', -1);
    invalid('''Replica''', 'rangeDoppler', noise(8, 8), 'Replica', 'chirp');
    invalid('''Values''', 'detect', ones(64));
    invalid('info', 'detect', noise(64), struct());
    invalid('''Description''', 'detect', noise(64), struct('description', '{}'));
    [~, ~, ~, info] = ambfunc.doppler(noise(31, 40));
    invalid('64×64', 'detect', noise(64), info);
    invalid('''MaxRange''', 'radar', x, x, 'MaxDoppler', 1);
    invalid('''MaxRange'' has no value', 'radar', 'a.wav', 'MaxDoppler', 1, 'MaxRange');
    invalid('''File'' is empty', 'read', '');
    invalid('''Pfa''', 'detect', noise(64), 'Pfa', 2);
    invalid('''Factor''', 'detect', noise(64), 'Pfa', 1e-3, 'Factor', 9);
    invalid('''Train''', 'detect', noise(64), 'Train', [100, 100]);
    invalid('''Taps''', 'cancel', x, x, 'Taps', 0);
    invalid('''CutValue''', 'ambgfun', x, 1, 1, 'Cut', 'Doppler', 'CutValue', 10);
    invalid('''Channels''', 'radar', 'a.wav', 'MaxDoppler', 1, 'MaxRange', 1, 'Channels', [0, 1]);
    invalid('''Cut''', 'ambgfun', x, 1, 1, 'Cut', 'Range');
    invalid('''CutValue''', 'ambgfun', x, 1, 1, 'CutValue', 0);
    invalid('y must be a vector', 'ambgfun', x, ones(2), 1, 1);
    invalid('''Tol''', 'compare', x, x, 'Tol', -1);
    invalid('''Format''', 'read', 'dump.bin', 'Format', 'cf33');
    invalid('file', 'read', 7);
    invalid('sample 0 is NaN', 'caf', [NaN; x(2:end)], x, 'Nblock', 8, 'Ncell', 5);
    refuses('too_large', 'nfft', 'caf', x, x, 'Nblock', 8, 'Nfft', 2^40);
    refuses('io', 'größe.npy', 'read', 'größe.npy');
    refuses('unavailable', ' ', 'caf', x, x, 'Nblock', 8, 'Device', 'cuda:999');
    assert_near(small_caf(x, x), by_definition(x, x), 'double');
end

function warnings()
    x = noise(128, 1);
    % The second time the plan is a kept one.
    for repeat = 1:2
        lastwarn('');
        evalc('small_caf([x; x], [x; x], "BlockLen", 16)');
        [message, identifier] = lastwarn();
        assert(identifier, 'ambfunc:unused_samples');
        assert(~isempty(strfind(message, '128 are left unused: ''Frames'', ''all''')));
    end
    warning('error', 'ambfunc:silent_channel', 'local');
    refuses('silent_channel', 'zeros', 'caf', x, 0 * x, 'Nblock', 8, 'Ncell', 5);
    warning('off', 'ambfunc:silent_channel', 'local');
    assert(evalc('amb = small_caf(x, 0 * x);'), '');
    assert(isequal(amb, zeros(8, 5)));
end

function inputs_stay_and_results_are_apart()
    tidy = stand_ins('resize', 'y = 0;');
    [x, y] = deal(noise(128, 1), noise(128, 1));
    copies = [x, y];
    first = small_caf(x, y, 'Cancel', 2, 'RemoveDc', true);
    kept = first + 0;
    second = small_caf(y, x, 'Cancel', 2, 'RemoveDc', true);
    assert(isequal([x, y], copies) && isequal(first, kept) && ~isequal(first, second));
end

function a_failed_selftest_is_an_error()
    tidy = stand_ins('fftshift', 'y = varargin{1};');
    said = evalc('try, ambfunc.selftest(); catch failure, disp(failure.identifier); end');
    assert(~isempty(regexp(said, 'FAILED +doppler.*ambfunc:selftest', 'once')));
end

function help_pages()
    folder = fileparts(which('ambfunc.caf'));
    contents = fileread(fullfile(folder, 'Contents.m'));
    names = setdiff(strrep({dir(fullfile(folder, '*.m')).name}, '.m', ''), 'Contents');
    assert(numel(names) >= 13);
    for name = names
        assert(~isempty(strfind(help(['ambfunc.', name{1}]), ['ambfunc.', name{1}])), name{1});
        assert(~isempty(strfind(contents, [' ', name{1}, ' '])), name{1});
    end
end
