function build(library)
%BUILD Builds the package, in MATLAB R2018a or Octave 7, or later.
%   ambfunc.build
%   ambfunc.build(library)
%
%   It needs a C compiler: see `mex -setup`, or in Octave the package that has mkoctfile. A
%   release's archive comes with the C library. In a checkout, cargo builds that first. LIBRARY
%   names one that you have built yourself.
%
%   The folder `matlab` then holds all that is needed, and may be moved. A session that has used
%   an earlier build keeps that until it is restarted.
%
%   See also ambfunc.selftest.
    [installed, gateway] = ambfunc.internal.built_files();
    internal = fileparts(gateway);
    root = fileparts(fileparts(fileparts(internal)));
    is_checkout = exist(fullfile(root, 'c', 'Cargo.toml'), 'file');
    if is_checkout
        header = fullfile(root, 'c', 'include', 'ambfunc.h');
    else
        header = fullfile(root, 'include', 'ambfunc.h');
    end
    require_file(header);

    [~, stem, ending] = fileparts(installed);
    if nargin > 0
        if ~(ischar(library) || isstring(library))
            error('ambfunc:invalid_input', 'library must be the name of a file');
        end
        library = char(library);
    elseif is_checkout
        library = fullfile(build_library(root), [stem, ending]);
    else
        library = fullfile(root, 'lib', [stem, ending]);
    end
    require_file(library);

    % The compiler is given no path, since Octave's mkoctfile splits one at its spaces.
    scratch = tempname();
    mkdir(scratch);
    tidy = onCleanup(@() remove(scratch));
    copyfile(library, fullfile(scratch, [stem, ending]));
    copyfile(header, scratch);
    copyfile(fullfile(internal, 'gateway.c'), scratch);
    compile_in(scratch);
    install(scratch, installed);
    install(scratch, gateway);
    rehash();
    try_a_call();
    fprintf('ambfunc is built. Check it with ambfunc.selftest.\n');
end

function require_file(file)
    if ~isfile(file)
        error('ambfunc:build', '%s is missing: build within a whole archive or checkout', file);
    end
end

function folder = build_library(root)
    cargo = 'cargo';
    if isunix()
        % MATLAB puts its own C++ and TLS libraries on these paths, and they break cargo.
        cargo = 'env -u LD_LIBRARY_PATH -u DYLD_LIBRARY_PATH -u DYLD_FRAMEWORK_PATH cargo';
    end
    command = sprintf('%s build --release --locked --manifest-path "%s" --target-dir "%s"', ...
                      cargo, fullfile(root, 'c', 'Cargo.toml'), fullfile(root, 'target'));
    folder = fullfile(root, 'target', 'release');
    advice = 'A release''s archive needs no Rust.';
    target = cross_target(cargo);
    if ~isempty(target)
        command = [command, ' --target ', target];
        folder = fullfile(root, 'target', target, 'release');
        advice = ['It needs `rustup target add ', target, '`. ', advice];
    end
    if system(command) ~= 0
        error('ambfunc:build', 'cargo has failed. %s', advice);
    end
end

function target = cross_target(cargo)
    % Rust's name for this program's platform, or '' if cargo builds for that anyway. They differ
    % when, say, MATLAB for Intel runs on an Apple processor.
    processors = {'maca64|aarch64|arm64', 'aarch64'; 'glnxa64|maci64|win64|x86_64', 'x86_64'};
    is_ours = ~cellfun(@isempty, regexp(computer('arch'), processors(:, 1), 'once'));
    [~, version] = system([cargo, ' -vV']);
    host = regexp(version, 'host: (\w+)(\S+)', 'tokens', 'once');
    target = '';
    if any(is_ours) && ~isempty(host) && ~strcmp(host{1}, processors{is_ours, 2})
        target = [processors{is_ours, 2}, host{2}];
    end
end

function try_a_call()
    try
        ambfunc.doppler(complex(ones(4)));
    catch cause
        error('ambfunc:build', 'the build does not run on %s: %s', computer('arch'), cause.message);
    end
end

function compile_in(folder)
    states = warning();
    if exist('OCTAVE_VERSION', 'builtin')
        % Away from its folder, Octave drops what `addpath matlab` has added.
        states = [warning('off', 'Octave:load-path:update-failed'), ...
                  warning('off', 'Octave:load-path:dir-info:update-failed')];
    end
    [before, search_path] = deal(pwd(), path());
    back = onCleanup(@() go_back(before, search_path, states));
    cd(folder);
    flags = {'-R2018a'};
    if isunix() && ~ismac()
        flags{end + 1} = '-ldl';
    end
    try
        mex('gateway.c', flags{:});
    catch cause
        error('ambfunc:build', 'the MEX file does not compile: %s', cause.message);
    end
end

function go_back(folder, search_path, states)
    cd(folder);
    if ~strcmp(path(), search_path)
        path(search_path);
    end
    warning(states);
end

function install(scratch, file)
    % Writing into a library that is loaded would crash its process.
    if isfile(file)
        delete(file);
    end
    [~, stem, ending] = fileparts(file);
    if isfile(file) || ~copyfile(fullfile(scratch, [stem, ending]), file)
        error('ambfunc:build', '%s cannot be written. If it is in use, restart first.', file);
    end
end

function remove(folder)
    delete(fullfile(folder, '*'));
    rmdir(folder);
end
